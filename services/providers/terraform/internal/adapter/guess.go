package adapter

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"time"

	"github.com/setpoint/setpoint/services/providers/terraform/internal/catalog"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/plugin"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

// guessTimeout keeps a plugin that waits for what is not there from using up an observation's time.
const guessTimeout = 10 * time.Second

// nothingFound matches the errors with which a data source tends to answer for a free name. They leave the question to an import.
var nothingFound = regexp.MustCompile(`(?i)not ?found|(could|can) ?(not|n't|'t) find|no such|no \w+ found|no matching|does(n't| not) exist|empty result|\b404\b`)

// noImport matches what the plugin SDKs answer for a type that has no import.
var noImport = regexp.MustCompile(`(?i)does(n't| not) support import|import not implemented`)

// guess looks for a name without the help of a mapping. A way that fails proves nothing.
func (c *call) guess(ctx context.Context, n specName) occupant {
	switch {
	case n.text == "" && !n.pending && !c.kind.Overwrites:
		return c.vacant()
	case n.pending && (c.typ.Identity != nil || c.idMayBeName(n)):
		// The pass will look.
		return c.vacant()
	case n.pending:
		return c.unknown()
	}
	if found := c.guessByIdentity(ctx, n); found.known() || found.failed || !c.mayOverwrite() {
		found.certain = found.free
		return found
	}
	if found := c.guessBySource(ctx, n); found.known() || found.failed || !c.idMayBeName(n) {
		found.certain = found.free
		return found
	}
	found := c.guessByImport(ctx, n, n.text)
	// The id of such a type is often an address, and then no name would find anything.
	found.free = found.free && !slices.ContainsFunc([]string{"arn", "url", "self_link"}, func(name string) bool {
		return c.typ.Member(name) != nil && !c.typ.Member(name).Settable()
	})
	_, namedByID := c.adapter.namedByID.Load(c.typ.Name)
	found.certain = found.free && namedByID
	return found
}

// learnNaming notes that the id of t is its name. An import by a name then misses nothing of its type.
func (c *call) learnNaming(t thing) {
	isID := func(m *tfschema.Member) bool {
		return catalog.Naming(m) && c.intent.Declared[m.Name] && c.text(t, m.Name) == c.id
	}
	if c.kind.Lookup == nil && c.mayOverwrite() && slices.ContainsFunc(c.typ.Members, isID) {
		c.adapter.namedByID.Store(c.typ.Name, true)
	}
}

// cannotImport reports whether the plugin says that the type has no import. No schema tells, so it is asked for an id that names nothing.
func (c *call) cannotImport(ctx context.Context) bool {
	if importable, known := c.adapter.importable.Load(c.typ.Name); known {
		return importable == false
	}
	lacksImport := false
	c.try(ctx, "import", func(ctx context.Context) (occupant, error) {
		_, err := c.session.Import(ctx, c.typ, unnamed+c.resource.GetUid())
		if _, answered := errors.AsType[*plugin.Problem](err); err == nil || answered {
			lacksImport = answered && noImport.MatchString(err.Error())
			c.adapter.importable.Store(c.typ.Name, !lacksImport)
		}
		return c.unknown(), err
	})
	return lacksImport
}

// idMayBeName reports whether the spec has one name, and nothing else that an id could be made of.
func (c *call) idMayBeName(n specName) bool {
	return len(n.attributes) == 1 && catalog.Naming(c.typ.Member(n.attributes[0]))
}

// try runs one way to look. A way that has crashed the plugin is not tried again, since other calls share its process.
func (c *call) try(ctx context.Context, way string, look func(context.Context) (occupant, error)) occupant {
	key := c.typ.Name + " " + way
	if _, crashed := c.adapter.crashingGuesses.Load(key); crashed {
		return c.unknown()
	}
	ctx, cancel := context.WithTimeout(ctx, guessTimeout)
	defer cancel()
	found, err := look(ctx)
	if errors.Is(err, plugin.ErrCrashed) {
		c.adapter.crashingGuesses.Store(key, true)
	}
	if err != nil {
		return occupant{thing: c.nothing(), failed: !nothingFound.MatchString(err.Error())}
	}
	return found
}

func (c *call) guessByIdentity(ctx context.Context, n specName) occupant {
	if c.typ.Identity == nil {
		return c.unknown()
	}
	identity := c.identityIn(n.values)
	if identity.IsNull() {
		return c.unknown()
	}
	return c.try(ctx, "identity", func(ctx context.Context) (occupant, error) {
		state, err := c.session.ImportIdentity(ctx, c.typ, identity)
		t, err := c.readImported(ctx, state, err)
		if err != nil || !t.exists() {
			return c.vacant(), err
		}
		return occupant{thing: t, id: cmp.Or(c.idOf(t.Value), n.text, unnamed+c.resource.GetUid())}, nil
	})
}

func (c *call) guessBySource(ctx context.Context, n specName) occupant {
	source, err := c.kind.Source()
	if err != nil || n.text == "" || !c.unique(n) || !catalog.Takes(source, c.typ, n.attributes) {
		return c.unknown()
	}
	return c.try(ctx, "data source", func(ctx context.Context) (occupant, error) {
		id, _, err := c.askSource(ctx, n)
		if err != nil || id == "" {
			return c.vacant(), err
		}
		found := c.guessByImport(ctx, n, id)
		found.free, found.failed = false, true
		return found, nil
	})
}

func (c *call) guessByImport(ctx context.Context, n specName, id string) occupant {
	return c.try(ctx, "import", func(ctx context.Context) (occupant, error) {
		t, err := c.importID(ctx, id)
		if t, err = c.unlessAbsent(c.kind.Absence, t, err); err != nil || !t.exists() {
			return c.vacant(), err
		}
		if name := c.nameText(n.attributes, t.Value); name != "" && name != n.text || c.hollow(n, t) {
			return c.unknown(), nil
		}
		return occupant{thing: t, id: id}, nil
	})
}

// hollow reports whether t lacks all that its type requires besides the name. Some plugins read such a state for any name.
func (c *call) hollow(n specName, t thing) bool {
	required := slices.DeleteFunc(slices.Clone(c.typ.Members), func(m *tfschema.Member) bool {
		return !m.Required || m.Hidden() || slices.Contains(n.attributes, m.Name)
	})
	return len(required) > 0 && !slices.ContainsFunc(required, func(m *tfschema.Member) bool { return c.text(t, m.Name) != "" })
}
