package identity

import (
	"encoding/json"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/names"
)

// BindingSpec is the spec of a RoleBinding.
type BindingSpec struct {
	IdentityProvider string   `json:"identityProvider" setpoint:"required" description:"The name of the IdentityProvider whose identities it applies to."`
	When             string   `json:"when" setpoint:"required" minLength:"1" description:"A CEL expression over claims, which must be true. If it reads a claim that is missing, the binding does not match."`
	Role             string   `json:"role" setpoint:"required" enum:"admin,editor,planner,viewer,revealer" description:"The role that it gives."`
	Namespaces       []string `json:"namespaces" minItems:"1" maxItems:"200" description:"Where the role applies, or * for everywhere. Every role but admin needs it."`
	Kinds            []string `json:"kinds" minItems:"1" maxItems:"200" description:"The only kinds that the role applies to, by their full names, such as role.postgres.setpoint.dev."`
	Rights           []string `json:"rights" enum:"adopt,configs,processes,definitions,providers" description:"Extra rights for an editor or a planner."`
	Secrets          []string `json:"secrets" maxItems:"200" description:"For a revealer, the names of the Secrets that it may reveal."`
}

// binding is a compiled RoleBinding.
type binding struct {
	provider string
	when     *expression
	grant    Grant
}

// parseBinding compiles a spec that has passed its schema.
func parseBinding(name, text string) (*binding, []fault.Violation) {
	var spec BindingSpec
	if err := json.Unmarshal([]byte(text), &spec); err != nil {
		return nil, []fault.Violation{fault.Field("spec", err.Error())}
	}
	when, err := compile(spec.When, cel.BoolType)
	if err != nil {
		return nil, []fault.Violation{fault.Field("spec.when", err.Error())}
	}
	b := &binding{provider: spec.IdentityProvider, when: when, grant: Grant{
		Binding: name, Role: Role(apiv1.Role_value["ROLE_"+strings.ToUpper(spec.Role)]),
		Namespaces: spec.Namespaces, Kinds: spec.Kinds, Secrets: spec.Secrets,
	}}
	for _, right := range spec.Rights {
		b.grant.Rights = append(b.grant.Rights, apiv1.Right(apiv1.Right_value["RIGHT_"+strings.ToUpper(right)]))
	}
	return b, nil
}

func (b *binding) matches(claims map[string]any) bool {
	result, err := b.when.evaluate(claims)
	return err == nil && result == true
}

// CheckBinding returns what is wrong with a RoleBinding's spec that has passed its schema.
func CheckBinding(kinds *catalog.Catalog, text string) []fault.Violation {
	b, violations := parseBinding("", text)
	if b == nil {
		return violations
	}
	refuse := func(path, problem string) {
		if problem != "" {
			violations = append(violations, fault.Field(path, problem))
		}
	}
	refuse("spec.identityProvider", names.Problem(b.provider))
	g := b.grant
	for _, part := range g.restrictions() {
		if takes := slices.Contains(part.roles, g.Role); !takes && part.count > 0 {
			refuse("spec."+part.field, "does not apply to the role "+RoleName(g.Role)+"; "+onlyFor(part.roles))
		} else if takes && part.required && part.count == 0 {
			refuse("spec."+part.field, "is required for the role "+RoleName(g.Role))
		}
	}
	for i, namespace := range g.Namespaces {
		if namespace != Everywhere {
			refuse(fieldpath.Index("spec.namespaces", i), names.NamespaceProblem(namespace))
		}
	}
	for i, name := range g.Secrets {
		refuse(fieldpath.Index("spec.secrets", i), names.Problem(name))
	}
	for i, spelling := range g.Kinds {
		refuse(fieldpath.Index("spec.kinds", i), kindProblem(kinds, spelling))
	}
	return violations
}

// kindProblem requires a full name, because a short one could come to mean another kind. A full name need not be
// registered yet.
func kindProblem(kinds *catalog.Catalog, spelling string) string {
	switch kind, err := kinds.Resolve(spelling); {
	case err != nil && strings.Contains(spelling, "."):
		return names.Problem(spelling)
	case err != nil:
		return err.Error()
	case slices.Contains(AdminKinds(), kind.Name):
		return "is a kind for admins alone"
	case kind.Name != spelling:
		return "must be the kind's full name, " + kind.Name
	default:
		return ""
	}
}
