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

// withRotation adds to the versions of a resource's Secrets those of its generated secrets,
// if they have been rotated at some generation.
func withRotation(versions map[string]string, kind *catalog.Kind, envelope catalog.Envelope, generation int64) map[string]string {
	if generation == 0 {
		return versions
	}
	rotated := map[string]string{}
	for _, name := range Generated(kind, envelope) {
		rotated[name] = rotation.Version(generation)
	}
	return merge.Map(versions, nil, rotated)
}
