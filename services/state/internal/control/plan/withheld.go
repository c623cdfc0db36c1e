package plan

import (
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/reference"
	"github.com/setpoint/setpoint/services/state/internal/admission/access"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/rules/secrets"
)

// withheldSecrets returns the keys of the Secrets from which a node would get a value that is new in this plan, if the
// caller may not reveal them. Such a value counts as known only after the apply, because a provider that compared it
// with the external resource would confirm a guess at the value in use. A $join or a $json that has been edited is new
// too, since its other parts may be the guess.
func (p *planner) withheldSecrets(s *managedNode) (keys []string) {
	r := s.record
	if !reference.MayOccurIn(r.Declared()) {
		return nil
	}
	spec, _ := jsondoc.Parse(r.Declared())          // It has passed its schema.
	stored, _ := jsondoc.Parse(s.before.Declared()) // A new resource has none.
	edited := map[string]bool{}
	reference.Replace(spec, func(path string, ref reference.Reference) (any, bool) {
		k := r.Referent(ref.Spelling())
		secret := p.tx.Get(k)
		if secret == nil || secret.KindName() != catalog.Secret {
			return nil, false
		}
		if _, known := edited[path]; !known {
			edited[path] = isEditedString(stored, spec, path)
		}
		p.buildsSecrets = p.buildsSecrets || edited[path]
		n := p.nodes[k]
		isNew := edited[path] || n != nil && ref.Takes(secrets.ChangedKeys(n.before, secret))
		if isNew && !access.MayReveal(p.w.Principal, k) {
			keys = append(keys, k)
		}
		return nil, false
	})
	return keys
}

// isEditedString reports whether a spec has a $join or a $json at a path, and the stored spec has anything else there.
func isEditedString(stored, spec any, path string) bool {
	now, _ := jsondoc.Follow(spec, path)
	was, _ := jsondoc.Follow(stored, path)
	object, _ := now.(map[string]any)
	return reference.IsBuilt(object) && jsondoc.Encode(now) != jsondoc.Encode(was)
}
