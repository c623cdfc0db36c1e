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

// guessTimeout stops a plugin that waits for a missing external resource from using up the observation's deadline.
const guessTimeout = 10 * time.Second

// notFoundError matches the errors that data sources commonly return for a free name. After such an error an import is
// still tried.
var notFoundError = regexp.MustCompile(
	`(?i)not ?found|(could|can) ?(not|n't|'t) find|no such|no \w+ found|no matching|` +
		`does(n't| not) exist|empty result|\b404\b`)

// noImportError matches the errors that the plugin SDKs return for a type that does not support import.
var noImportError = regexp.MustCompile(`(?i)does(n't| not) support import|import not implemented`)

// guess looks up a name for a type whose mapping has no lookup. If a method fails, the result is inconclusive.
func (c *call) guess(ctx context.Context, n specName) lookupResult {
	switch {
	case n.text == "" && !n.pending && !c.kind.Overwrites:
		return c.nameFree()
	case n.pending && (c.typ.Identity != nil || c.idMayBeName(n)):
		// This is a plan. The pass will do the lookup once the name is known.
		return c.nameFree()
	case n.pending:
		return c.inconclusive()
	}
	if found := c.guessByIdentity(ctx, n); found.conclusive() || found.failed || !c.mayOverwrite() {
		found.certain = found.free
		return found
	}
	if found := c.guessBySource(ctx, n); found.conclusive() || found.failed || !c.idMayBeName(n) {
		found.certain = found.free
		return found
	}
	found := c.guessByImport(ctx, n, n.text)
	// The id of a type with one of these outputs is often an address, so an import by name would miss an existing
	// resource.
	found.free = found.free && !slices.ContainsFunc([]string{"arn", "url", "self_link"}, func(name string) bool {
		return c.typ.Member(name) != nil && !c.typ.Member(name).Settable()
	})
	_, namedByID := c.adapter.namedByID.Load(c.typ.Name)
	found.certain = found.free && namedByID
	return found
}

// learnNaming records that the id of ext equals its name, which proves that an import by name finds any resource of
// this type.
func (c *call) learnNaming(ext externalResource) {
	isID := func(m *tfschema.Member) bool {
		return catalog.IsNameAttribute(m) && c.desired.Declared[m.Name] && c.text(ext, m.Name) == c.id
	}
	if c.kind.Lookup == nil && c.mayOverwrite() && slices.ContainsFunc(c.typ.Members, isID) {
		c.adapter.namedByID.Store(c.typ.Name, true)
	}
}

// cannotImport reports whether the type does not support import. The schema does not say, so it tries to import an id
// that cannot exist.
func (c *call) cannotImport(ctx context.Context) bool {
	if importable, known := c.adapter.importable.Load(c.typ.Name); known {
		return importable == false
	}
	lacksImport := false
	c.tryGuess(ctx, "import", func(ctx context.Context) (lookupResult, error) {
		_, err := c.session.Import(ctx, c.typ, unnamedPrefix+c.resource.GetUid())
		if _, answered := errors.AsType[*plugin.DiagnosticError](err); err == nil || answered {
			lacksImport = answered && noImportError.MatchString(err.Error())
			c.adapter.importable.Store(c.typ.Name, !lacksImport)
		}
		return c.inconclusive(), err
	})
	return lacksImport
}

// idMayBeName reports whether the spec has exactly one name attribute, and no other attribute that could be a part of
// the id.
func (c *call) idMayBeName(n specName) bool {
	return len(n.attributes) == 1 && catalog.IsNameAttribute(c.typ.Member(n.attributes[0]))
}

// tryGuess runs one lookup method. A method that has crashed the plugin is not tried again, because other calls share
// the process.
func (c *call) tryGuess(
	ctx context.Context, method string, look func(context.Context) (lookupResult, error),
) lookupResult {
	key := c.typ.Name + " " + method
	if _, crashed := c.adapter.crashingGuesses.Load(key); crashed {
		return c.inconclusive()
	}
	ctx, cancel := context.WithTimeout(ctx, guessTimeout)
	defer cancel()
	found, err := look(ctx)
	if errors.Is(err, plugin.ErrCrashed) {
		c.adapter.crashingGuesses.Store(key, true)
	}
	if err != nil {
		return lookupResult{externalResource: c.absent(), failed: !notFoundError.MatchString(err.Error())}
	}
	return found
}

func (c *call) guessByIdentity(ctx context.Context, n specName) lookupResult {
	if c.typ.Identity == nil {
		return c.inconclusive()
	}
	identity := c.identityIn(n.values)
	if identity.IsNull() {
		return c.inconclusive()
	}
	return c.tryGuess(ctx, "identity", func(ctx context.Context) (lookupResult, error) {
		state, err := c.session.ImportIdentity(ctx, c.typ, identity)
		ext, err := c.readImported(ctx, state, err)
		if err != nil || !ext.exists() {
			return c.nameFree(), err
		}
		return lookupResult{
			externalResource: ext, id: cmp.Or(c.idOf(ext.Value), n.text, unnamedPrefix+c.resource.GetUid()),
		}, nil
	})
}

func (c *call) guessBySource(ctx context.Context, n specName) lookupResult {
	source, err := c.kind.Source()
	if err != nil || n.text == "" || !c.isUniqueName(n) || !catalog.AcceptsNames(source, c.typ, n.attributes) {
		return c.inconclusive()
	}
	return c.tryGuess(ctx, "data source", func(ctx context.Context) (lookupResult, error) {
		id, _, err := c.queryDataSource(ctx, n)
		if err != nil || id == "" {
			return c.nameFree(), err
		}
		found := c.guessByImport(ctx, n, id)
		found.free = false
		found.failed = true
		return found, nil
	})
}

func (c *call) guessByImport(ctx context.Context, n specName, id string) lookupResult {
	return c.tryGuess(ctx, "import", func(ctx context.Context) (lookupResult, error) {
		ext, err := c.importID(ctx, id)
		ext, err = c.unlessAbsent(c.kind.Absence, ext, err)
		if err != nil || !ext.exists() {
			return c.nameFree(), err
		}
		if name := c.nameText(n.attributes, ext.Value); name != "" && name != n.text || c.isPlaceholder(n, ext) {
			return c.inconclusive(), nil
		}
		return lookupResult{externalResource: ext, id: id}, nil
	})
}

// isPlaceholder reports whether ext has none of its required attributes other than the name. Some plugins return such a
// state for any name, whether or not it exists.
func (c *call) isPlaceholder(n specName, ext externalResource) bool {
	required := slices.DeleteFunc(slices.Clone(c.typ.Members), func(m *tfschema.Member) bool {
		return !m.Required || m.Hidden() || slices.Contains(n.attributes, m.Name)
	})
	return len(required) > 0 &&
		!slices.ContainsFunc(required, func(m *tfschema.Member) bool { return c.text(ext, m.Name) != "" })
}
