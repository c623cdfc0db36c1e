package compose

import (
	"cmp"

	"github.com/setpoint/setpoint/libs/provider"
)

// keepUndecided keeps the stored children that no template produced but that may still be needed while an
// entry is blocked: those that the entry may still produce, and those that its unchanged children may still
// use.
func (p *pass) keepUndecided() {
	// Each map says what is waited for: by id, and by kind for children without a known id.
	byID := map[string]string{}
	byKind := map[provider.KindName]string{}
	labelled := map[string]bool{}
	for _, stored := range p.parent.Children {
		labelled[stored.Labels[idLabel]] = true
	}
	for _, id := range sortedKeys(p.groups) {
		g := p.groups[id]
		if g.blocked == nil || g.body == nil {
			continue
		}
		byID[id] = g.blocked.on
		byKind[g.kind] = cmp.Or(byKind[g.kind], g.blocked.on)
		if labelled[id] || len(g.stored) > 0 {
			for _, read := range g.reads {
				byID[read] = cmp.Or(byID[read], g.blocked.on)
				byKind[p.groups[read].kind] = cmp.Or(byKind[p.groups[read].kind], g.blocked.on)
			}
		}
	}
	for _, stored := range p.parent.Children {
		waitingFor := byID[stored.Labels[idLabel]]
		// Its label was taken off, or the definition has renamed the entry.
		if p.groups[stored.Labels[idLabel]] == nil {
			waitingFor = byKind[stored.KindName]
		}
		if waitingFor != "" && p.madeBy[childKey{stored.KindName, stored.Name}] == nil {
			kept := stored.Keep()
			kept.WaitingFor = waitingFor
			p.children = append(p.children, kept)
		}
	}
}
