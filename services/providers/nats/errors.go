package nats

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/setpoint/setpoint/libs/provider"
)

var (
	errNoAnswer    = errors.New("the server did not answer in time")
	errNoJetStream = errors.New(
		"JetStream is not available; check that the server and the account have it enabled, and the ProviderConfig's domain")
	errMayNotPublish = errors.New("the ProviderConfig's user may not publish")
	errNoInbox       = errors.New(
		"the ProviderConfig's user may not subscribe to its inbox; allow _INBOX.>, or set inboxPrefix")
)

// Codes that the client library has no name for.
const (
	codeNoPeers           jetstream.ErrorCode = 10005
	codeNoResources       jetstream.ErrorCode = 10023
	codeInvalidJSON       jetstream.ErrorCode = 10025
	codeNoMemory          jetstream.ErrorCode = 10028
	codeNoStorage         jetstream.ErrorCode = 10047
	codeInvalidConfig     jetstream.ErrorCode = 10052
	codeMirrorIsFixed     jetstream.ErrorCode = 10055
	codeSubjectsOverlap   jetstream.ErrorCode = 10065
	codeReplicasNeedPeers jetstream.ErrorCode = 10074
	codeMoveAndScale      jetstream.ErrorCode = 10123
	codeMoving            jetstream.ErrorCode = 10124
	codeReconfiguring     jetstream.ErrorCode = 10226
)

// apiError is JetStream's answer to a request that it did not carry out.
type apiError jetstream.APIError

func (e *apiError) Error() string {
	return fmt.Sprintf("%s (JetStream error %d)", e.Description, e.ErrorCode)
}

// notFound reports whether the server said that a stream or a consumer does not exist.
func notFound(err error) bool {
	return hasCode(err, jetstream.JSErrCodeStreamNotFound, jetstream.JSErrCodeConsumerNotFound)
}

// hasCode reports whether an error is JetStream's answer with one of the codes.
func hasCode(err error, codes ...jetstream.ErrorCode) bool {
	answer, ok := errors.AsType[*apiError](err)
	return ok && slices.Contains(codes, answer.ErrorCode)
}

// classifyWriteError marks the error of a request that writes. Most refusals end when a limit is raised or another
// stream is deleted, so only those about the request itself are terminal.
func classifyWriteError(err error) error {
	const serverFault = 500
	if errors.Is(err, errNoJetStream) || errors.Is(err, errMayNotPublish) {
		return provider.Retry(err)
	}
	if errors.Is(err, nats.ErrMaxPayload) {
		return provider.Terminal(err)
	}
	answer, answered := errors.AsType[*apiError](err)
	if !answered {
		return provider.OutcomeUnknown(err)
	}
	// A cycle of sources ends when another stream is updated.
	if answer.ErrorCode == codeInvalidConfig && strings.Contains(answer.Description, "detected cycle") {
		return provider.Retry(err)
	}
	switch answer.ErrorCode {
	case jetstream.JSErrCodeBadRequest, codeInvalidJSON, codeInvalidConfig, codeReplicasNeedPeers:
		return provider.Terminal(err)
	case codeNoPeers, codeNoResources, codeNoMemory, codeNoStorage:
		return provider.Retry(err)
	}
	if answer.Code < serverFault {
		return provider.Retry(err)
	}
	// A cluster can report a fault after its members have agreed on the write.
	return provider.OutcomeUnknown(err)
}

// withStableMessage gives a timeout or a network error a text that is the same at every attempt.
func withStableMessage(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return errNoAnswer
	}
	// These name the local port, which differs at every attempt.
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		if lookup.IsNotFound {
			return errors.New("look up " + lookup.Name + ": no such host")
		}
		return errors.New("look up " + lookup.Name + ": the name server gave no answer")
	}
	if network, ok := errors.AsType[*net.OpError](err); ok {
		return network.Err
	}
	return err
}
