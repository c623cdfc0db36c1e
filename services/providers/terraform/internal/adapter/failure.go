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
	// maxCreateAttempts limits how often the create of one spec is sent when only the plugin's error says that nothing was
	// created.
	maxCreateAttempts = 8
	// maxTrackedResources limits the number of resources whose failures are counted.
	maxTrackedResources = 100_000
)

// ambiguousError matches errors that leave the outcome of a write open: the target did not answer, or a later step
// failed. The plugin protocol does not distinguish these from a rejection.
var ambiguousError = regexp.MustCompile(`(?i)time[d ]*out|deadline|cancell?ed|interrupt|\bEOF\b|broken pipe|` +
	`connection (was )?(reset|lost|closed|aborted|broken)|(lost|closed) (the |network )?connection|` +
	`no (response|reply|answer)|` +
	`(response|reply|answer) (was )?lost|outcome|unavailable|internal ?(server ?)?(error|failure)|bad gateway|` +
	`(status|code|http|error)\W{0,3}5\d\d\b|maximum number of|retries|giving up|waiting for|` +
	`after creat|(was|successfully|newly) created|created,? but|\btagging\b|(setting|adding|updating) .{0,80}tags`)

// rejectionError matches errors that say that the target rejected the request.
var rejectionError = regexp.MustCompile(
	`(?i)(status|code|http|error)\W{0,3}4\d\d\b|refused|rejected|denied|forbidden|unauthori[sz]ed|` +
		`not (allowed|authori[sz]ed|permitted|found)|does not exist|no such|` +
		`invalid|already exists|duplicate|quota|limit|throttl`)

// classifyApplyError marks the error of an apply according to what is known about its outcome.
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

// unverifiedRefusal wraps the error of a create that was reported as rejected, when no lookup can confirm that nothing
// was created.
type unverifiedRefusal struct{ error }

func (u unverifiedRefusal) Unwrap() error { return u.error }

// createFailures counts the unverified refusals of each resource. Without a limit, a plugin that creates an external
// resource but returns no state would create another one on every retry.
type createFailures struct {
	mu    sync.Mutex
	byUID map[string]attempts
}

type attempts struct {
	inputs [sha256.Size]byte
	count  int
}

// limitRetries returns the error of a create, and makes it terminal after too many attempts.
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
	previous := f.byUID[r.GetUid()]
	inputs := sha256.Sum256([]byte(scope.GetConfig() + r.GetForProvider()))
	if previous.inputs != inputs {
		previous = attempts{inputs: inputs}
	}
	previous.count++
	f.byUID[r.GetUid()] = previous
	if previous.count < maxCreateAttempts && rejectionError.MatchString(err.Error()) {
		return err
	}
	return provider.Terminal(fmt.Errorf("%w; a failed create may have left an external resource behind, "+
		"so it is tried again only after an edit or setpoint reconcile", err))
}
