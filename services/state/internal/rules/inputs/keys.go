package inputs

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"unicode/utf8"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/configmap"
	"github.com/setpoint/setpoint/internal/resource/reference"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/rules/binding"
	"github.com/setpoint/setpoint/services/state/internal/rules/secrets"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

func isSecret(k string) bool {
	kind, _, _ := key.Split(k)
	return kind == catalog.Secret
}

// wouldImpose reports whether the value of a key of a Secret was generated for a create, and r would write it, at a
// path, to an external resource that it has not created. That would lock out whatever uses the present password.
func (in *Gatherer) wouldImpose(r *store.Record, path string, secret *store.Record, name string) bool {
	l := r.GetLedger()
	return secret.GetGeneratedValues()[name] == r.KindName() && l.GetInputVersions()[path] == "" &&
		l.GetOrigin() != workerv1.Origin_ORIGIN_CREATED && !l.GetCreateUnresolved() && !binding.ToBeCreated(in.tx, r)
}

// secretValue returns what a reference at a path takes from a Secret, and records its version and what must be masked.
func (in *Gatherer) secretValue(f *filled, path string, secret *store.Record, ref reference.Reference) (any, error) {
	values, err := secrets.Values(in.key, secret)
	if err != nil {
		return nil, err
	}
	value, names := in.take(f, path, secret, values, ref)
	if value == nil {
		return nil, nil
	}
	var version string
	for _, name := range names {
		version += "/" + name + "/" + strconv.FormatInt(secret.GetValueGenerations()[name], 10)
		f.secrets = append(f.secrets, string(values[name]))
	}
	if ref.Whole() {
		digest := sha256.Sum256([]byte(version))
		version = "/*/" + hex.EncodeToString(digest[:digestBytes])
	}
	if f.versions == nil {
		f.versions = map[string]string{}
	}
	// A built string may have several secrets.
	f.versions[path] += secret.UID() + version
	return value, nil
}

func (in *Gatherer) configMapValue(f *filled, path string, from *store.Record, ref reference.Reference) (any, error) {
	spec, err := configmap.Parse(from.Declared())
	if err != nil {
		return nil, err
	}
	// A reference takes text, so it reads only data, as a container's environment does in Kubernetes.
	if _, binary := spec.BinaryData[ref.Key]; binary {
		f.problem = cmp.Or(f.problem,
			fmt.Sprintf("the key %q of %s is in binaryData, and %s needs one in data", ref.Key, from.ShortName(), path))
		return nil, nil
	}
	value, _ := in.take(f, path, from, spec.Text(), ref)
	return value, nil
}

// take returns the one value that a reference names, or all values as an object, together with their keys. It returns
// nil if it has recorded in f why there is no value.
func (in *Gatherer) take(
	f *filled, path string, from *store.Record, values map[string][]byte, ref reference.Reference,
) (value any, names []string) {
	names = []string{ref.Key}
	if ref.Whole() {
		names = slices.Sorted(maps.Keys(values))
	}
	taken := make(map[string]any, len(names))
	for _, name := range names {
		switch text, found := values[name]; {
		case !found:
			f.wait(fmt.Sprintf("waiting for %s to have the key %q", from.ShortName(), name), !in.expected(from.Key()))
			return nil, nil
		case !utf8.Valid(text):
			f.problem = cmp.Or(f.problem,
				fmt.Sprintf("the key %q of %s is not UTF-8 text, which %s must be", name, from.ShortName(), path))
			return nil, nil
		default:
			taken[name] = string(text)
		}
	}
	if ref.Whole() {
		return taken, names
	}
	return taken[ref.Key], names
}
