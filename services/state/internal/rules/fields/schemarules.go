package fields

import (
	"cmp"
	"fmt"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/schema"
)

// CheckTransition validates a change of spec against the schema's immutable fields, and against its rules that read
// oldSelf. The resource has the key k, and from is "" if it is new.
func CheckTransition(kind *catalog.Kind, k, from, to string) (violations []fault.Violation, err error) {
	s, err := kind.Schema()
	if err != nil || from == to || from == "" && !s.HasRules() {
		return nil, err
	}
	var before any
	if from != "" {
		if before, err = jsondoc.Parse(from); err != nil {
			return nil, err
		}
	}
	after, err := jsondoc.Parse(to)
	if err != nil {
		return nil, err
	}
	if s.HasRules() {
		for _, broken := range s.CheckTransition(before, after) {
			violations = append(violations, fault.Field(fieldpath.Join("spec", broken.Path), broken.Problem))
		}
	}
	if from != "" {
		eachImmutable("", s.Shape, before, after, func(path string, _ *schema.Shape, current, wanted any) {
			violations = append(violations, ImmutableViolation(k, path, current, wanted))
		})
	}
	return violations, nil
}

// ImmutableViolation returns the violation for a change to an immutable field, at a path within the spec of the
// resource with the key k.
func ImmutableViolation(k, path string, current, wanted any) fault.Violation {
	problem := fmt.Sprintf("%s; delete %s and create it again", DescribeImmutable(current, wanted), key.Short(k))
	return fault.Field(fieldpath.Join("spec", path), problem)
}

// DescribeImmutable says that a field cannot change from one value to another.
func DescribeImmutable(current, wanted any) string {
	return fmt.Sprintf("is immutable, and cannot change from %s to %s",
		cmp.Or(jsondoc.Text(current), "no value"), cmp.Or(jsondoc.Text(wanted), "no value"))
}
