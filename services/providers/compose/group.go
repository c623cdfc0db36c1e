package compose

import (
	"cmp"
	"strings"

	"cel.dev/cel-go/common/types"

	"github.com/setpoint/setpoint/libs/provider"
)

// group is what one entry of resources comes to in one Sync.
type group struct {
	*resource
	// stored has those of its resources that exist, and manifests what expressions see of them.
	stored    []provider.Object
	manifests []any
	// unnamed says why it is not known which resources it has.
	unnamed *waiting
	// unready is about the first of them that is not ready.
	unready *waiting
	// held is the first reason why something of it could not be rendered.
	held *waiting
	// positions are those of its children in the answer.
	positions []int
}

// obstacle says why the id cannot be read now, or returns nil.
func (g *group) obstacle(forStatus bool) *waiting {
	if !forStatus || !g.isList() && len(g.stored) == 0 {
		return g.unready
	}
	return g.unnamed
}

func (g *group) value() any {
	switch {
	case g.isList():
		return types.NewDynamicList(types.DefaultTypeAdapter, g.manifests)
	case len(g.manifests) == 0:
		return types.NullValue
	default:
		return g.manifests[0]
	}
}

func (g *group) title() string {
	if g.isList() || len(g.stored) == 0 {
		return g.id
	}
	return shortName(g.kind, g.stored[0].Name)
}

func (g *group) notReady(name, why string) {
	g.unready = cmp.Or(g.unready, &waiting{on: shortName(g.kind, name), why: why})
}

func (g *group) absent(name string) {
	g.unready = cmp.Or(g.unready, &waiting{on: shortName(g.kind, name), why: "does not exist", notFound: true})
}

// hold notes that a resource cannot be rendered. Without a name, it is not even known which.
func (g *group) hold(name string, cause *waiting) {
	why := "waits for " + cause.on + ", which " + cause.why
	if g.held = cmp.Or(g.held, cause); name != "" {
		g.unready = cmp.Or(g.unready, &waiting{shortName(g.kind, name), why, cause.notFound})
		return
	}
	g.unnamed = cmp.Or(g.unnamed, &waiting{g.id, why, cause.notFound})
	g.unready = cmp.Or(g.unready, g.unnamed)
}

func shortName(kind provider.KindName, name string) string {
	return strings.ToLower(kind.Kind) + "/" + name
}
