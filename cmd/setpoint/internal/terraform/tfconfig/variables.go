package tfconfig

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/setpoint/setpoint/internal/platform/mask"
)

// credentialName matches the inputs that count as sensitive although their variables do not say so.
var credentialName = regexp.MustCompile(mask.CredentialName)

// Variables are the sources of the root module's variables, beside the files that Terraform reads by itself.
type Variables struct {
	// Environment has NAME=VALUE for each variable of the process.
	Environment []string
	// Files are as for -var-file, and Assignments as for -var.
	Files, Assignments []string
}

type variable struct {
	// byDefault is unknown if there is no default.
	byDefault           cty.Value
	valueType           cty.Type
	defaults            *typeexpr.Defaults
	sensitive, nullable bool
}

func readVariable(body hcl.Body) *variable {
	meta := take(body, "default", "type", "sensitive", "ephemeral", "nullable")
	isTrue := func(name string) bool { return constant(meta.expression(name)).RawEquals(cty.True) }
	v := &variable{
		byDefault: constant(meta.expression("default")), valueType: cty.DynamicPseudoType,
		sensitive: isTrue("sensitive") || isTrue("ephemeral"),
		nullable:  !constant(meta.expression("nullable")).RawEquals(cty.False),
	}
	if expression := meta.expression("type"); expression != nil {
		if t, defaults, problems := typeexpr.TypeConstraintWithDefaults(expression); !problems.HasErrors() {
			v.valueType, v.defaults = t, defaults
		}
	}
	return v
}

// complete gives a value the variable's defaults and its type. A value that does not have that type stays as it is,
// since a placeholder may stand for a number.
func (v *variable) complete(value cty.Value) cty.Value {
	if value.IsNull() && !v.nullable {
		value = v.byDefault
	}
	if v.defaults != nil && !value.IsNull() {
		value = v.defaults.Apply(value)
	}
	if converted, err := convert.Convert(value, v.valueType); err == nil {
		return converted
	}
	return value
}

// readInputs reads the values of the root module's variables, in Terraform's order.
func (l *loader) readInputs(given Variables) error {
	l.inputs = map[string]cty.Value{}
	for _, entry := range given.Environment {
		if assignment, isInput := strings.CutPrefix(entry, "TF_VAR_"); isInput {
			_ = l.assign(assignment) // The environment may have variables of other modules.
		}
	}
	entries, err := os.ReadDir(l.dir)
	if err != nil {
		return err
	}
	var usual, automatic []string
	for _, entry := range entries {
		switch name := strings.TrimSuffix(entry.Name(), ".json"); {
		case name == "terraform.tfvars":
			usual = append(usual, l.resolve(entry.Name()))
		case strings.HasSuffix(name, ".auto.tfvars"):
			automatic = append(automatic, l.resolve(entry.Name()))
		}
	}
	for _, file := range slices.Concat(usual, automatic, given.Files) {
		body, err := l.parse(file)
		if err != nil {
			return err
		}
		attributes, _ := body.JustAttributes()
		for name, attribute := range attributes {
			l.inputs[name] = constant(attribute.Expr)
			// People keep secrets in such a file without calling their variables sensitive.
			if v := l.root.variables[name]; v != nil && strings.HasPrefix(filepath.Base(file), "secret") {
				v.sensitive = true
			}
		}
	}
	for _, assignment := range given.Assignments {
		if err := l.assign(assignment); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(l.root.variables)) {
		_, has := l.inputs[name]
		v := l.root.variables[name]
		v.sensitive = v.sensitive || has && credentialName.MatchString(name)
		if !has && !v.byDefault.IsKnown() {
			l.Notes = append(l.Notes, "var."+name+": it has no value, so what depends on it is taken from the state; "+
				"give it with --var or --var-file")
		}
	}
	return nil
}

// assign sets a variable from NAME=VALUE. Its errors do not quote the value, which may be a secret.
func (l *loader) assign(assignment string) error {
	name, text, hasValue := strings.Cut(assignment, "=")
	v := l.root.variables[name]
	switch {
	case !hasValue:
		return errors.New("--var takes NAME=VALUE")
	case v == nil:
		return fmt.Errorf("the root module has no variable %q", name)
	case v.valueType.IsPrimitiveType() || v.valueType == cty.DynamicPseudoType:
		l.inputs[name] = cty.StringVal(text)
		return nil
	}
	expression, problems := hclsyntax.ParseExpression([]byte(text), name, hcl.InitialPos)
	if problems.HasErrors() {
		return fmt.Errorf("the value of the variable %s is not a valid expression", name)
	}
	l.inputs[name] = constant(expression)
	return nil
}
