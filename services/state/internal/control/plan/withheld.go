package plan

import (
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/reference"
	"github.com/setpoint/setpoint/services/state/internal/admission/access"
	"github.com/setpoint/setpoint/services/state/internal/rules/secrets"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// withheldSecrets returns the keys of the Secrets from which r would get a value that is new in this plan, if the
// caller may not reveal them. Such a value counts as known only after the apply, because a provider that compared it
// with the external resource would confirm a guess at the value in use.
func (p *planner) withheldSecrets(r *store.Record) (keys []string) {
	if !reference.MayOccurIn(r.Declared()) {
		return nil
	}
	spec, _ := jsondoc.Parse(r.Declared()) // It has passed its schema.
	reference.Replace(spec, func(_ string, ref reference.Reference) (any, bool) {
		k := r.Referent(ref.Spelling())
		if n := p.nodes[k]; n != nil && !access.MayReveal(p.w.Principal, k) && p.tx.Get(k) != nil &&
			ref.Takes(secrets.ChangedKeys(n.before, p.tx.Get(k))) {
			keys = append(keys, k)
		}
		return nil, false
	})
	return keys
}
