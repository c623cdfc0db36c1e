package crossplane

import (
	"cmp"
	_ "embed"
	"maps"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/takeover"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/manifest"
)

// The scripts that make Crossplane let go. The first runs before the takeover, and the second after it.
const (
	StopScript   = "stop-crossplane.sh"
	RemoveScript = "remove-from-crossplane.sh"
)

var (
	//go:embed scripts/common.sh
	commonFunctions string
	//go:embed scripts/stop.sh
	stopFunctions string
	//go:embed scripts/remove.sh
	removeFunctions string
)

// scripts returns the text of each script by its name.
func scripts(resources []*managed) map[string]string {
	composites := map[string]bool{}
	var stops, removals strings.Builder
	for _, m := range resources {
		// kubectl ignores the namespace of a cluster-scoped object.
		namespace := cmp.Or(m.namespace, manifest.DefaultNamespace)
		if owner := m.composite(); owner != nil {
			composites[command("composite", namespace, owner.resource(), owner.text("uid"))] = true
		}
		target := []string{namespace, m.resource(), m.text("metadata.uid")}
		stops.WriteString(command("managed", append(target, jsondoc.Encode(m.stopPatch()))...))
		removals.WriteString(command("managed", target...))
	}
	// A composite resource would undo a patch of its resources, or create them again.
	first := strings.Join(slices.Sorted(maps.Keys(composites)), "")
	return map[string]string{
		StopScript:   stopFunctions + "\n" + commonFunctions + "\n" + first + stops.String(),
		RemoveScript: removeFunctions + "\n" + commonFunctions + "\n" + first + removals.String(),
	}
}

// command returns a line of a script, in which each argument stays text.
func command(name string, arguments ...string) string {
	for _, argument := range arguments {
		name += " '" + strings.ReplaceAll(argument, "'", `'\''`) + "'"
	}
	return name + "\n"
}

// composite returns the reference to the object's controller, or nil.
func (o *object) composite() *object {
	for _, ref := range o.elements("metadata.ownerReferences") {
		if ref["controller"] == true {
			owner := newObject(ref)
			owner.name = owner.text("name")
			return owner
		}
	}
	return nil
}

// stopPatch returns the patch after which Crossplane neither changes nor deletes the external resource. The pause is
// enough for that. The policies are for the case that someone ends it.
func (o *object) stopPatch() map[string]any {
	spec := map[string]any{takeover.Policies: takeover.ObserveOnly()}
	// The namespaced form has no deletionPolicy.
	if o.namespace == "" {
		spec[deletionPolicy] = orphan
	}
	annotations := map[string]any{pausedAnnotation: "true", beforeAnnotation: jsondoc.Encode(o.settings())}
	return map[string]any{"metadata": map[string]any{"annotations": annotations}, "spec": spec}
}
