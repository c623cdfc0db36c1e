package adapter

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"sync"

	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/libs/provider"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/plugin"
)

const (
	// maxCreateAttempts is how often one spec's create is sent on the plugin's word that the target turned it down.
	maxCreateAttempts = 8
	// maxTrackedResources bounds how many resources are counted.
	maxTrackedResources = 100_000
)

// ambiguousError matches the errors with which a plugin says that it did not hear from its target, or
// that it failed at a later step. The protocol has no way to tell those from a refusal.
var ambiguousError = regexp.MustCompile(`(?i)time[d ]*out|deadline|cancell?ed|interrupt|\bEOF\b|broken pipe|` +
	`connection (was )?(reset|lost|closed|aborted|broken)|(lost|closed) (the |network )?connection|no (response|reply|answer)|` +
	`(response|reply|answer) (was )?lost|outcome|unavailable|internal ?(server ?)?(error|failure)|bad gateway|` +
	`(status|code|http|error)\W{0,3}5\d\d\b|maximum number of|retries|giving up|waiting for|` +
	`after creat|(was|successfully|newly) created|created,? but|\btagging\b|(setting|adding|updating) .{0,80}tags`)

// rejectionError matches the errors with which a target turns a request down.
var rejectionError = regexp.MustCompile(`(?i)(status|code|http|error)\W{0,3}4\d\d\b|refused|rejected|denied|forbidden|unauthori[sz]ed|` +
	`not (allowed|authori[sz]ed|permitted|found)|does not exist|no such|invalid|already exists|duplicate|quota|limit|throttl`)

// classifyApplyError says what may be concluded from the error of an apply.
func classifyApplyError(err error) error {
	problem, answered := errors.AsType[*plugin.DiagnosticError](err)
	switch {
	case answered && !ambiguousError.MatchString(problem.Error()):
		return provider.Retry(err)
	case answered || errors.Is(err, plugin.ErrExited):
		return provider.Ended(err)
	default:
		return provider.OutcomeUnknown(err)
	}
}

// unverifiedRefusal is the refusal of a create whose thing could not be looked for, had it been made after all.
type unverifiedRefusal struct{ error }

func (u unverifiedRefusal) Unwrap() error { return u.error }

// createFailures counts the unverified refusals of each resource. A plugin that forgets to
// return what it has made would otherwise make another thing with each retry, for ever.
type createFailures struct {
	mu    sync.Mutex
	byUID map[string]attempts
}

type attempts struct {
	inputs [sha256.Size]byte
	count  int
}

// limitRetries returns the error of a create, which is terminal once there have been too many.
func (f *createFailures) limitRetries(scope *providerv1.Scope, r *providerv1.Resource, err error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, counts := errors.AsType[unverifiedRefusal](err); !counts {
		if err == nil {
			delete(f.byUID, r.GetUid())
		}
		return err
	}
	if f.byUID == nil || len(f.byUID) >= maxTrackedResources {
		f.byUID = map[string]attempts{}
	}
	previous, inputs := f.byUID[r.GetUid()], sha256.Sum256([]byte(scope.GetConfig()+r.GetForProvider()))
	if previous.inputs != inputs {
		previous = attempts{inputs: inputs}
	}
	previous.count++
	if f.byUID[r.GetUid()] = previous; previous.count < maxCreateAttempts && rejectionError.MatchString(err.Error()) {
		return err
	}
	return provider.Terminal(fmt.Errorf("%w; in case failed creates leave things behind, it is tried again only after an edit or setpoint reconcile", err))
}
