package secure

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
)

// mismatchPrefix identifies a mismatch after gRPC has converted it to text.
const mismatchPrefix = "TLS failed: "

// mismatch is a failure that lasts until a setting or a certificate is changed.
type mismatch string

// Error returns a message without quotes, so that it is unchanged when gRPC quotes it.
func (m mismatch) Error() string {
	return mismatchPrefix + strings.NewReplacer(`"`, "'", `\`, "/").Replace(string(m))
}

// Mismatch returns the cause and the remedy if a call failed because the two ends disagree about TLS, and otherwise "".
func Mismatch(err error) string {
	if err == nil {
		return ""
	}
	_, text, _ := strings.Cut(err.Error(), mismatchPrefix)
	if end := strings.IndexAny(text, `"\`); end >= 0 {
		return text[:end]
	}
	return text
}

func explainPlain(first []byte, err error) error {
	const advice = "pass --tls-ca FILE, or --tls if the system trusts its certificate"
	switch {
	case len(first) > 0 && first[0] == alertRecord:
		return mismatch("the server expects TLS; " + advice)
	case len(first) == 0 && hungUp(err):
		// A server that does not use this package just closes the connection, and so does one that is stopping.
		return fmt.Errorf("%w; if the server expects TLS, %s", err, advice)
	default:
		return err
	}
}

func hungUp(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) }

// handshake is one attempt at TLS with a server.
type handshake struct {
	Policy
	local bool
	// asked is set once the server has asked for a certificate.
	asked atomic.Bool
}

// certificate returns the client's certificate even if the server does not list its CA. The server then rejects it
// for that reason, and not as missing.
func (h *handshake) certificate(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	h.asked.Store(true)
	if h.pair == nil {
		return &tls.Certificate{}, nil
	}
	return h.pair.Get(), nil
}

func (h *handshake) explain(_ []byte, err error) error {
	if _, plain := errors.AsType[tls.RecordHeaderError](err); plain {
		return mismatch("the server does not speak TLS; give it --tls-cert and --tls-key, or " + h.withoutTLS())
	}
	if bad, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return h.explainCertificate(bad.Err)
	}
	alert, ok := errors.AsType[*net.OpError](err)
	switch refused := ok && alert.Op == "remote error"; {
	case h.asked.Load() && h.pair == nil && (refused || hungUp(err)):
		return mismatch("the server demands a client certificate; pass --tls-cert and --tls-key")
	case h.asked.Load() && refused:
		return mismatch(fmt.Sprintf("the server refused the client certificate (%v); "+
			"--tls-cert must be in date, allow client authentication, and come from a CA in the server's --tls-client-ca",
			alert.Err))
	case !h.asked.Load() && hungUp(err):
		return fmt.Errorf("%w; if the server does not speak TLS, %s", err, h.withoutTLS())
	default:
		return err
	}
}

func (h *handshake) withoutTLS() string {
	const flags = "--tls, --tls-ca, --tls-cert and --tls-server-name"
	switch {
	case h.local || h.Insecure:
		return "leave out " + flags
	case h.TLS || h.CAFile != "" || h.CertFile != "" || h.ServerName != "":
		return "pass --insecure in place of " + flags + " if the network is trusted"
	default:
		return "pass --insecure if the network is trusted"
	}
}

func (h *handshake) explainCertificate(err error) error {
	_, wrongName := errors.AsType[x509.HostnameError](err)
	_, invalid := errors.AsType[x509.CertificateInvalidError](err)
	switch {
	case wrongName && h.toProviders:
		return mismatch(fmt.Sprintf("the server's certificate is for another name (%v); "+
			"use that name in the address, or add this one to its --tls-cert", err))
	case wrongName:
		return mismatch(fmt.Sprintf("the server's certificate is for another name (%v); "+
			"use that name in the address, or pass it as --tls-server-name", err))
	case invalid:
		return mismatch(fmt.Sprintf("the server's certificate is not valid (%v); replace its --tls-cert", err))
	case h.CAFile != "":
		return mismatch(fmt.Sprintf("the server's certificate is from an unknown CA (%v); add that CA to --tls-ca %s",
			err, h.CAFile))
	default:
		return mismatch(fmt.Sprintf("the server's certificate is from a CA that the system does not trust (%v); "+
			"pass --tls-ca FILE", err))
	}
}
