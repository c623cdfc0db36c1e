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

// laterStepError matches errors that name a step that a plugin takes after it has created an external resource.
var laterStepError = regexp.MustCompile(`(?im)(^|: |error |while |(failed|unable) to |could not )` +
	`(read|describ|list|get|fetch|retriev|refresh|poll|modify|updat|configur)(e|t?ing)? |` +
	`operation error [^:]+: (Describe|Get|List|Head|Modify|Update)|after apply`)

// transientError matches errors that say that the target did not take up the request, and may do so later.
var transientError = regexp.MustCompile(`(?i)throttl|rate.?(limit|exceeded)|too ?many ?requests|slow ?down|` +
	`RequestLimitExceeded|(status|code|http|error)\W{0,3}429\b|connection refused|no such host|expired ?token|` +
	`(token|login|session|credentials?) (has |have |is )?expired`)

// invalidRequestError matches errors from the checks that a target makes before it creates anything, and the
// rejection of a named AWS or Google call. A bare "denied" or "not found" may come from any step, so it does not match.
var invalidRequestError = regexp.MustCompile(`(?i)invalid|validation|malformed|bad ?request|quota|` +
	`limit.{0,40}(exceeded|reached)|already ?exists|duplicate|(status|code|http|error)\W{0,3}(400|422)\b|` +
	`operation error [^:]+: \w+, .*StatusCode: 4\d\d|creating [^:]+: googleapi: Error 4\d\d`)

// classifyRefusedCreate marks the error of a create that returned no state, when no lookup can confirm that nothing
// was created. If a retry could make a duplicate, the outcome is unknown unless the error rules that out.
func classifyRefusedCreate(err error, cannotDuplicate bool) error {
	text := err.Error()
	atFirstStep := !laterStepError.MatchString(text)
	switch {
	case atFirstStep && transientError.MatchString(text):
		return err
	case cannotDuplicate, atFirstStep && invalidRequestError.MatchString(text):
		return unverifiedRefusal{err}
	default:
		return provider.Ended(err)
	}
}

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
	rejected := rejectionError.MatchString(err.Error()) || invalidRequestError.MatchString(err.Error())
	if previous.count < maxCreateAttempts && rejected {
		return err
	}
	return provider.Terminal(fmt.Errorf("%w; a failed create may have left an external resource behind, "+
		"so it is tried again only after an edit or setpoint reconcile", err))
}
