package inputs

import (
	"slices"

	"github.com/tidwall/gjson"

	"github.com/setpoint/setpoint/internal/resource/rotation"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/merge"
)

// Generated returns the names of a kind's generated secrets for which a spec declares no value.
func Generated(kind *catalog.Kind, envelope catalog.Envelope) []string {
	declared := gjson.Parse(envelope.ForProvider).Map()
	return slices.DeleteFunc(slices.Clone(kind.Traits().GetGeneratedSecrets()), func(name string) bool {
		return declared[name].Value() != nil
	})
}

// withRotation adds the versions of a resource's generated secrets to the versions of its Secret values. The
// generation is that of the last rotation, or zero if there has been none.
func withRotation(
	versions map[string]string, kind *catalog.Kind, envelope catalog.Envelope, generation int64,
) map[string]string {
	if generation == 0 {
		return versions
	}
	rotated := map[string]string{}
	for _, name := range Generated(kind, envelope) {
		rotated[name] = rotation.Version(generation)
	}
	return merge.Map(versions, nil, rotated)
}
