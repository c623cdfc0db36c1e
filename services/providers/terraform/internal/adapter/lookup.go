package adapter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/setpoint/setpoint/services/providers/terraform/internal/catalog"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/plugin"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

var errGone = errors.New("the plugin says that it does not exist")

// lookupResult is the external resource that has a name. If there is none and the name is not free, no one can tell.
type lookupResult struct {
	externalResource
	// id is the external name by which it can be adopted.
	id   string
	free bool
	// certain says, with free, that the look would have found anything that a create of the spec had made.
	certain bool
	// failed says that a way to look has gone wrong, so a weaker one must not be taken at its word.
	failed bool
}

func (o lookupResult) conclusive() bool { return o.exists() || o.free }

func (c *call) inconclusive() lookupResult { return lookupResult{externalResource: c.absent()} }
func (c *call) nameFree() lookupResult     { return lookupResult{externalResource: c.absent(), free: true} }

// lookUp returns what a create would collide with. An error is that of the mapping's lookup, or of ctx.
func (c *call) lookUp(ctx context.Context, n specName) (lookupResult, error) {
	l := c.kind.Lookup
	switch {
	case l == nil:
		return c.guess(ctx, n), ctx.Err()
	case n.pending:
		// The pass will look, if it can.
		return lookupResult{externalResource: c.absent(), free: l.CanLookUp() || l.Probe != nil}, nil
	case l.Exceptions.Match(c.typ, n.values):
		return c.inconclusive(), nil
	case n.text == "":
		return c.nameFree(), nil
	case !l.CanLookUp():
		return lookupResult{externalResource: c.absent(), free: c.isEmpty(ctx, l.Probe, n.values)}, nil
	}
	ext, id, err := c.lookUpAsMapped(ctx, n)
	if ext, err = c.unlessAbsent(l.Absence, ext, err); err != nil {
		return c.inconclusive(), fmt.Errorf("check whether the %s %q exists: %w", c.typ.Name, n.text, err)
	}
	if !ext.exists() {
		return lookupResult{externalResource: ext, free: true, certain: true}, nil
	}
	if l.NoImport {
		id = n.text
	}
	ext.byName = l.BindsByName()
	return lookupResult{externalResource: ext, id: cmp.Or(id, c.idOf(ext.Value), n.text)}, nil
}

// lookUpAsMapped also returns the id by which it has imported the result, if it has.
func (c *call) lookUpAsMapped(ctx context.Context, n specName) (ext externalResource, id string, err error) {
	l := c.kind.Lookup
	var confirmed map[string]cty.Value
	if l.DataSource == "" {
		id = l.ID(c.typ, n.values)
	} else if id, confirmed, err = c.queryDataSource(ctx, n); err != nil || id == "" {
		return c.absent(), "", err
	}
	if l.Read == "" && !l.NoImport {
		ext, err = c.importID(ctx, id)
	} else {
		ext, err = c.refresh(ctx, c.partialState(n, cmp.Or(id, n.text), confirmed))
		id = ""
	}
	if l.DataSource != "" && (err != nil || !ext.exists()) {
		// It is not wrapped, since no error may now pass for absence.
		return ext, "", errors.New("the data source has found it, and it cannot be read: " + cmp.Or(err, errGone).Error())
	}
	return ext, id, err
}

// partialState returns a state that has only a name, an id, defaults and some confirmed values, as an import would make it.
func (c *call) partialState(n specName, id string, confirmed map[string]cty.Value) externalResource {
	state := c.typ.Build(func(m *tfschema.Member) cty.Value {
		switch v, isConfirmed := confirmed[m.Name]; {
		case isConfirmed:
			return v
		case m.Name == "id":
			return cty.StringVal(id)
		case slices.Contains(n.attributes, m.Name), m.Settable() && !c.desired.Declared[m.Name]:
			return cty.UnknownAsNull(n.values.GetAttr(m.Name))
		default:
			return m.Absent()
		}
	})
	return externalResource{State: plugin.State{Value: state}, imported: true}
}

// queryDataSource returns "" if the data source has found nothing, and else the id and what the answer confirms.
func (c *call) queryDataSource(ctx context.Context, n specName) (string, map[string]cty.Value, error) {
	source, err := c.kind.Source()
	if err != nil {
		return "", nil, err
	}
	arguments := source.EmptyObject()
	for _, name := range n.attributes {
		arguments = tfschema.With(arguments, name, n.values.GetAttr(name))
	}
	// Where a type can say for itself what the ProviderConfig says, its data source can too.
	for name := range c.kind.Plugin.Mapping.Lift {
		own, inSource := c.typ.Member(name), source.Member(name)
		if own != nil && inSource != nil && inSource.Settable() && inSource.Type.Equals(own.Type) && c.desired.Declared[name] {
			arguments = tfschema.With(arguments, name, n.values.GetAttr(name))
		}
	}
	answer, err := c.session.ReadData(ctx, source, arguments)
	id := source.Member("id").Text(tfschema.Get(answer, source.Member("id")))
	if l := c.kind.Lookup; id != "" && l != nil && l.Import != "" {
		id = cmp.Or(l.ID(source, answer), id)
	}
	if id == "" || err != nil {
		return "", nil, err
	}
	return id, c.confirmedBy(source, answer), nil
}

// confirmedBy returns the declared values and the outputs that a data source has, if it agrees with all that
// is declared. After a create of the resource's own, settings with defaults that the data source lacks count as agreed.
func (c *call) confirmedBy(source *plugin.Type, answer cty.Value) map[string]cty.Value {
	confirmed := map[string]cty.Value{}
	for _, m := range c.typ.Members {
		declared, inSource := c.desired.Config.GetAttr(m.Name), source.Member(m.Name)
		switch shown := inSource != nil && inSource.Type.Equals(m.Type); {
		case !declared.IsWhollyKnown(), c.desired.Declared[m.Name] && shown && !declared.RawEquals(answer.GetAttr(m.Name)):
			return nil
		case c.desired.Declared[m.Name] && (shown || m.Computed && c.mayHaveCreated()):
			confirmed[m.Name] = declared
		case c.desired.Declared[m.Name]:
			return nil
		case shown && !m.Settable():
			confirmed[m.Name] = answer.GetAttr(m.Name)
		}
	}
	return confirmed
}

// mayHaveCreated reports whether a create has been sent for the resource, and nothing is known to have come of it.
func (c *call) mayHaveCreated() bool {
	return c.resource.GetIdempotencyKey() != "" && !c.resource.GetOwned()
}

// unlessAbsent turns the results that stand for none into none.
func (c *call) unlessAbsent(absence catalog.Absence, ext externalResource, err error) (externalResource, error) {
	if meansAbsent(absence, err) {
		return c.absent(), nil
	}
	if err != nil || ext.exists() && absence.State.Match(c.typ, ext.Value) {
		return c.absent(), err
	}
	return ext, nil
}

// meansAbsent reports whether an error is the plugin's way to say that it has found nothing.
func meansAbsent(absence catalog.Absence, err error) bool {
	problem, refused := errors.AsType[*plugin.DiagnosticError](err)
	return refused && absence.Error != nil && absence.Error.MatchString(problem.Error())
}
