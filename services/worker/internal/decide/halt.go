package decide

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/present/listdiff"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/status"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

// valueBytes is the most bytes of a value that a message quotes.
const valueBytes = 200

func halt(reason, format string, args ...any) Step {
	return Step{Action: Halt, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// command returns a CLI command for the resource.
func command(verb string, m *workerv1.Managed, flags string) string {
	return manifest.Command(verb, m.GetKind(), m.GetNamespace(), m.GetName(), flags)
}

// shellWord quotes a name for a command that a person will paste.
func shellWord(s string) string {
	if strings.Trim(s, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:") == "" {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

func alreadyExists(m *workerv1.Managed, name string) Step {
	return halt(status.AlreadyExists, "%q exists and was not created for this resource, so it is left untouched; "+
		"to adopt it, apply with --adopt or run %s",
		name, command("resolve", m, "--external-name "+shellWord(name)))
}

// Owned returns the step for a resource whose external resource is bound to another resource.
func Owned(m *workerv1.Managed, owner string) Step {
	return halt(status.AlreadyExists, "%s", status.Owned(m.GetExternalName(), owner))
}

// Waiting returns the step for a resource whose references cannot be resolved yet.
func Waiting(m *workerv1.Managed, now time.Time) Step {
	if m.GetNotFoundTime() != nil && !Before(now, m.GetNotFoundTime()) {
		return halt(status.DependencyNotFound,
			"%s; nothing is about to provide it, so supply it or correct the reference", m.GetWaiting())
	}
	return halt(status.WaitingForDependency, "%s", m.GetWaiting())
}

func frozen(m *workerv1.Managed, write string) Step {
	return halt(status.ReconcilePaused, "the %s waits, because %s", write, m.GetFrozen())
}

// TargetChanged returns the step for a resource whose ProviderConfig now leads to a different target.
func TargetChanged(m *workerv1.Managed, got *providerv1.Observation) Step {
	if got.GetStamp() == m.GetUid() || onCopy(m, got) {
		return halt(status.TargetChanged, "the ProviderConfig leads to another target, which has Setpoint's stamps "+
			"and so is an upgraded or restored copy of the former one; nothing is done there yet; "+
			"if it is to take that one's place, run %s", rebindAll(m))
	}
	return halt(status.TargetChanged, "the ProviderConfig leads to another target than before, "+
		"and nothing is done there; point it back, or if the new target is right, run %s",
		command("resolve", m, "--rebind"))
}

// rebindAll returns the command that rebinds all the resources of m's ProviderConfig.
func rebindAll(m *workerv1.Managed) string {
	kind, rest, _ := strings.Cut(m.GetRoute().GetConfigKey(), "/")
	namespace, name, _ := strings.Cut(rest, "/")
	return manifest.CommandInFull("resolve", kind, namespace, name, "--rebind")
}

func createOutcomeUnknown(m *workerv1.Managed, got *providerv1.Observation) Step {
	return halt(status.CreateOutcomeUnknown,
		"a create was sent at %s and its answer was lost, so the external resource may exist; %s",
		manifest.Time(m.GetLedger().GetCreatePendingTime()), lookAndResolve(m, got))
}

// lookAndResolve tells the user how to unblock a resource whose create may have been carried out.
func lookAndResolve(m *workerv1.Managed, got *providerv1.Observation) string {
	create := command("resolve", m, "--create")
	if got.GetCannotAdopt() {
		return "this kind cannot adopt one, so look for it, remove it if it exists, and run " + create
	}
	return fmt.Sprintf("look for it, then run %s if it exists, or %s if not",
		command("resolve", m, "--external-name ID"), create)
}

func missing(m *workerv1.Managed) Step {
	name := m.GetExternalName()
	return halt(status.Missing, "%q does not exist, and is not created again by itself, "+
		"since it held data, was adopted or has spec.ifMissing: Hold; "+
		"restore it and, if it is not recognised, run %s, or for a new and empty one run %s",
		name, command("resolve", m, "--external-name "+shellWord(name)), command("resolve", m, "--create"))
}

func missingSinceBackup(m *workerv1.Managed) Step {
	return halt(status.Missing, "%q does not exist, and may have been deleted or replaced "+
		"after the backup that the store was restored from; "+
		"run %s if it is to stay gone, %s if another has taken its place, or %s for a new and empty one",
		m.GetExternalName(), command("delete", m, "--abandon"),
		command("resolve", m, "--external-name ID"), command("resolve", m, "--create"))
}

func createdSinceBackup(m *workerv1.Managed, got *providerv1.Observation) Step {
	return halt(status.CreateOutcomeUnknown,
		"the store was restored from a backup, after which the external resource may have been created; %s",
		lookAndResolve(m, got))
}

func mayNotCreate(m *workerv1.Managed, got *providerv1.Observation) Step {
	if m.GetExternalName() == "" && got.GetIdentity() != "" {
		return halt(status.Missing, "no external resource with the declared name was found, and "+
			"spec.managementPolicies lacks Create; add Create, create it by other means, or give its id in the annotation %s",
			manifest.ExternalName)
	}
	if m.GetExternalName() == "" {
		return halt(status.Missing, "no external resource is named, and spec.managementPolicies lacks Create; "+
			"add Create, or set the annotation %s", manifest.ExternalName)
	}
	return halt(status.Missing, "%q does not exist, and spec.managementPolicies lacks Create; "+
		"add Create, or create it by other means", m.GetExternalName())
}

func cannotReplace(d *providerv1.Difference, remedy string) Step {
	return halt(status.ReconcileError, "%s; it cannot change once the external resource exists: %s", Describe(d), remedy)
}

// Describe names a difference's field and both its values.
func Describe(d *providerv1.Difference) string {
	if d.GetUnknown() {
		return d.GetPath() + " would get a new value"
	}
	if d.GetDesired() == "" && d.GetObserved() == "" {
		return d.GetPath() + " differs"
	}
	if list := listdiff.Of(d.GetObserved(), d.GetDesired()); list != nil {
		text := fmt.Sprintf("%s: observed %s, desired %s %s", d.GetPath(),
			elements(list.Removed), elements(list.Added), list.Rest())
		return strings.TrimSpace(text)
	}
	return fmt.Sprintf("%s: observed %s, desired %s", d.GetPath(), value(d.GetObserved()), value(d.GetDesired()))
}

// elements quotes the first few of a list's elements.
func elements(all []string) string {
	const most = 3
	var quoted []string
	for _, element := range all[:min(len(all), most)] {
		quoted = append(quoted, value(element))
	}
	if len(all) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(all)-most))
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

func value(text string) string {
	if len(text) > valueBytes {
		return strings.ToValidUTF8(text[:valueBytes], "") + "…"
	}
	return cmp.Or(text, "no value")
}
