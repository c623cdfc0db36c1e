package cli

import (
	"maps"
	"reflect"
	"slices"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
)

// conflictAttempts limits the retries of a conditional write that keeps conflicting with other writes.
const conflictAttempts = 20

// mergePatch returns the RFC 7386 patch from before to after. Numbers are
// compared by their digits.
func mergePatch(before, after map[string]any) map[string]any {
	patch := map[string]any{}
	for key := range before {
		if _, kept := after[key]; !kept {
			patch[key] = nil
		}
	}
	for key, is := range after {
		was, had := before[key]
		wasObject, _ := was.(map[string]any)
		isObject, _ := is.(map[string]any)
		switch {
		case had && reflect.DeepEqual(was, is):
		case wasObject != nil && isObject != nil:
			patch[key] = mergePatch(wasObject, isObject)
		default:
			patch[key] = is
		}
	}
	return patch
}

// conflictingPaths returns the paths at which patch, which was computed from was, would undo a change that is in now.
func conflictingPaths(path string, patch, was, now any) []string {
	members, patchIsObject := patch.(map[string]any)
	wasObject, _ := was.(map[string]any)
	nowObject, _ := now.(map[string]any)
	switch {
	case reflect.DeepEqual(was, now), reflect.DeepEqual(patch, now):
		return nil
	case !patchIsObject, now != nil && nowObject == nil, was != nil && wasObject == nil:
		return []string{path}
	}
	var paths []string
	for _, key := range slices.Sorted(maps.Keys(members)) {
		paths = append(paths, conflictingPaths(fieldpath.Key(path, key), members[key], wasObject[key], nowObject[key])...)
	}
	return paths
}

// conditionalPatch returns the text of a merge patch that applies only to one version.
func conditionalPatch(patch map[string]any, version string) string {
	patch = maps.Clone(patch)
	metadata := map[string]any{"resourceVersion": version}
	edited, isObject := patch["metadata"].(map[string]any)
	// If the metadata is not an object, leave it for the server to refuse.
	if _, given := patch["metadata"]; isObject || !given {
		maps.Copy(metadata, edited)
		patch["metadata"] = metadata
	}
	return jsondoc.Encode(patch)
}
