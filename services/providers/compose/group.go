package compose

import (
	"cmp"
	"strings"

	"cel.dev/cel-go/common/types"

	"github.com/setpoint/setpoint/libs/provider"
)

// group is the result of one entry of resources in one Sync.
type group struct {
	*resource
	// stored has the entry's resources that exist, and manifests has them as expressions see them.
	stored    []provider.Object
	manifests []any
	// unnamed says why the names of the entry's resources are not known yet.
	unnamed *waiting
	// unready describes the first of the resources that is not ready.
	unready *waiting
	// blocked is the first reason why part of the entry could not be rendered.
	blocked *waiting
	// positions are the indexes of its children in the result of the Sync.
	positions []int
}

// unreadable says why the entry's id cannot be read now, or returns nil.
func (g *group) unreadable(forStatus bool) *waiting {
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

// block records that a resource cannot be rendered. An empty name means that even its name is unknown.
func (g *group) block(name string, cause *waiting) {
	g.blocked = cmp.Or(g.blocked, cause)
	if name != "" {
		g.unready = cmp.Or(g.unready, &waiting{on: shortName(g.kind, name), cause: cause, notFound: cause.notFound})
		return
	}
	g.unnamed = cmp.Or(g.unnamed, &waiting{on: g.id, cause: cause, notFound: cause.notFound})
	g.unready = cmp.Or(g.unready, g.unnamed)
}

func shortName(kind provider.KindName, name string) string {
	return strings.ToLower(kind.Kind) + "/" + name
}
