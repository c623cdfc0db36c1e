package adapter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/setpoint/setpoint/services/providers/terraform/internal/catalog"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/crossplane"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/plugin"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

var errGone = errors.New("the plugin says that it does not exist")

// lookupResult is the result of looking up a name. If no external resource was found and free is false, the lookup was
// inconclusive.
type lookupResult struct {
	externalResource
	// id is the external name by which the external resource can be adopted.
	id   string
	free bool
	// certain is set with free if the lookup would have found anything that a create of this spec had made.
	certain bool
	// failed is set if a lookup method has failed, so that a less reliable one must not be trusted in its place.
	failed bool
}

func (o lookupResult) conclusive() bool { return o.exists() || o.free }

func (c *call) inconclusive() lookupResult { return lookupResult{externalResource: c.absent()} }
func (c *call) nameFree() lookupResult     { return lookupResult{externalResource: c.absent(), free: true} }

// lookUp returns what a create would collide with. It fails only if the mapping's lookup fails or ctx ends.
func (c *call) lookUp(ctx context.Context, n specName) (lookupResult, error) {
	l := c.kind.Lookup
	switch {
	case l == nil:
		return c.guess(ctx, n), ctx.Err()
	case n.pending:
		// This is a plan. The pass will do the lookup once the name is known, if the mapping has a way to.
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
		if l.Optional {
			return c.nameFree(), ctx.Err()
		}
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

// lookUpAsMapped runs the mapping's lookup. If it imported the result, it also returns the import id.
func (c *call) lookUpAsMapped(ctx context.Context, n specName) (ext externalResource, id string, err error) {
	l := c.kind.Lookup
	var confirmed map[string]cty.Value
	if l.DataSource == "" {
		id = l.ID(c.typ, n.values)
	} else if id, confirmed, err = c.queryDataSource(ctx, n); err != nil || id == "" {
		return c.absent(), "", err
	}
	if l.Optional {
		region := c.kind.Plugin.Schema.Config.Member("region")
		if id = crossplane.CompleteID(id, c.session.account, region.Text(c.config.GetAttr(region.Name))); id == "" {
			return c.absent(), "", errors.New("the account is not known")
		}
	}
	if l.Read == "" && !l.NoImport {
		ext, err = c.importID(ctx, id)
	} else {
		ext, err = c.refresh(ctx, c.partialState(n, cmp.Or(id, n.text), confirmed))
		id = ""
	}
	if l.DataSource != "" && (err != nil || !ext.exists()) {
		// The error is not wrapped, because the data source has found the external resource and no error may count as
		// absence.
		return ext, "", errors.New("the data source has found it, and it cannot be read: " + cmp.Or(err, errGone).Error())
	}
	return ext, id, err
}

// partialState returns a state like that of an import. It has only the name, the id, the defaults and the confirmed
// values.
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

// queryDataSource returns the id that the data source finds, or "" if it finds nothing, and the values that its answer
// confirms.
func (c *call) queryDataSource(ctx context.Context, n specName) (string, map[string]cty.Value, error) {
	source, err := c.kind.Source()
	if err != nil {
		return "", nil, err
	}
	arguments := source.EmptyObject()
	for _, name := range n.attributes {
		arguments = tfschema.With(arguments, name, n.values.GetAttr(name))
	}
	// If the resource overrides a setting of the ProviderConfig, the data source needs the same override.
	for name := range c.kind.Plugin.Mapping.Lift {
		own := c.typ.Member(name)
		inSource := source.Member(name)
		if own != nil && inSource != nil && inSource.Settable() &&
			inSource.Type.Equals(own.Type) && c.desired.Declared[name] {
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

// confirmedBy returns the declared values and the outputs in a data source's answer, or nil unless the answer confirms
// all declared values. After the resource's own create, an attribute with a default counts as confirmed even if the
// data source lacks it.
func (c *call) confirmedBy(source *plugin.Type, answer cty.Value) map[string]cty.Value {
	confirmed := map[string]cty.Value{}
	for _, m := range c.typ.Members {
		declared := c.desired.Config.GetAttr(m.Name)
		inSource := source.Member(m.Name)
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

// mayHaveCreated reports whether a create has been sent for the resource and its outcome is not known.
func (c *call) mayHaveCreated() bool {
	return c.resource.GetIdempotencyKey() != "" && !c.resource.GetOwned()
}

// unlessAbsent converts the errors and states that the mapping defines as "not found" into an absent external resource.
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
