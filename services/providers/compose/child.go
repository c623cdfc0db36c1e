package compose

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/libs/provider"
)

const (
	// idLabel records which entry made a child, for use when the child's name cannot be computed.
	idLabel = "compose.setpoint.dev/id"
	// digestAnnotation shows whether a child that other entries read matches its current template. Combining
	// its old values with the parent's new spec could make wanted children look unwanted.
	digestAnnotation = "compose.setpoint.dev/digest"
)

func (p *pass) addChild(g *group, s scope, name string, needs func() []int) error {
	key := childKey{g.kind, name}
	if other := p.madeBy[key]; other != nil {
		return g.name.at.errorf("%s is made twice, the first time by %s", truncate(shortName(g.kind, name)), other.id)
	}
	if len(p.children) == maxMembers {
		return g.at.errorf("gives more than the limit of %d children for one resource", maxMembers)
	}
	child, err := g.renderChild(s, name)
	if cause := asWaiting(err); cause != nil {
		child = provider.Child{KindName: g.kind, Name: name, Keep: true, WaitingFor: cause.on}
		g.block(name, cause)
	} else if err != nil {
		return err
	}
	if !child.Keep {
		child.Needs = needs()
	}
	stored, exists := p.stored[key]
	if exists || !child.Keep {
		g.positions = append(g.positions, len(p.children))
	}
	p.children = append(p.children, child)
	p.madeBy[key] = g.resource
	if !exists {
		g.notReady(name, "is not created yet")
		return nil
	}
	if g.isRead && !child.Keep && child.Annotations[digestAnnotation] != stored.Annotations[digestAnnotation] {
		g.notReady(name, "is being updated")
	}
	return g.observe(s, stored)
}

func (r *resource) renderChild(s scope, name string) (provider.Child, error) {
	child := provider.Child{KindName: r.kind, Name: name}
	body, err := r.body.renderObject(s)
	if err != nil {
		return child, err
	}
	if err := fill(&child, r.body.at, body); err != nil {
		return child, err
	}
	child.Labels[idLabel] = r.id
	if !r.isRead {
		return child, nil
	}
	// The digest leaves out a Secret's values. Expressions cannot read them, and a digest would help to guess
	// them.
	text, err := json.Marshal([]any{child.Labels, child.Annotations, child.Spec})
	sum := sha256.Sum256(text)
	child.Annotations[digestAnnotation] = hex.EncodeToString(sum[:8])
	return child, err
}

// needs returns the positions of the children that an entry reads, also through
// entries that have none of their own.
func (p *pass) needs(r *resource) (positions []int) {
	ids := slices.Clone(r.reads)
	visited := map[string]bool{}
	for i := 0; i < len(ids); i++ {
		if visited[ids[i]] {
			continue
		}
		visited[ids[i]] = true
		g := p.groups[ids[i]]
		positions = append(positions, g.positions...)
		if len(g.positions) == 0 {
			ids = append(ids, g.reads...)
		}
	}
	slices.Sort(positions)
	return positions
}

// templateFields returns the fields that a template may have, which depend on its kind.
func templateFields(template any) []string {
	body, _ := template.(object)
	apiVersion, _ := body["apiVersion"].(string)
	kind, _ := body["kind"].(string)
	fields := manifest.TopLevelFields(apiVersion, kind)
	if fields == nil {
		fields = []string{"spec"}
	}
	return slices.Concat([]string{"apiVersion", "kind", "metadata"}, fields, []string{"stringData"})
}

// specOf returns the spec of a rendered manifest, or the fields that its kind has in place of one.
func specOf(kind provider.KindName, body object) any {
	spec := object{}
	for _, field := range manifest.TopLevelFields(kind.APIVersion, kind.Kind) {
		if body[field] != nil {
			spec[field] = body[field]
		}
	}
	if len(spec) == 0 {
		return body["spec"]
	}
	return spec
}

// fill sets a child's fields from its rendered manifest.
func fill(child *provider.Child, at location, body object) (err error) {
	if _, err := at.key("spec").object(body["spec"]); err != nil {
		return err
	}
	child.Spec = specOf(child.KindName, body)
	if child.StringData, err = stringMap(at.key("stringData"), body["stringData"]); err != nil {
		return err
	}
	metadata, _ := body["metadata"].(object)
	at = at.key("metadata")
	if child.Labels, err = stringMap(at.key("labels"), metadata["labels"]); err != nil {
		return err
	}
	if child.Annotations, err = stringMap(at.key("annotations"), metadata["annotations"]); err != nil {
		return err
	}
	finalizers, ok := metadata["finalizers"].([]any)
	if !ok && metadata["finalizers"] != nil {
		return at.key("finalizers").errorf("must be a list, not %s", typeName(metadata["finalizers"]))
	}
	for i, v := range finalizers {
		finalizer, err := at.key("finalizers").index(i).text(v)
		if err != nil {
			return err
		}
		child.Finalizers = append(child.Finalizers, finalizer)
	}
	return nil
}

func stringMap(at location, v any) (map[string]string, error) {
	o, err := at.object(v)
	if err != nil {
		return nil, err
	}
	texts := make(map[string]string, len(o))
	for _, key := range sortedKeys(o) {
		text, ok := o[key].(string)
		if !ok {
			return nil, at.key(key).errorf("must be a string, not %s; quote it, or use string(…)", typeName(o[key]))
		}
		texts[key] = text
	}
	return texts, nil
}
