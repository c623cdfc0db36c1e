package write

import (
	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/redact"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// keepCredentials returns m with live's credentials where m has only the placeholders that were shown for them.
func keepCredentials(live *store.Record, m *admission.Manifest) (*admission.Manifest, []fault.Violation) {
	spec, lost := redact.Restore(m.Kind, m.Spec, live.Declared())
	var violations []fault.Violation
	for _, path := range lost {
		violations = append(violations, fault.Field(fieldpath.Join("spec", path),
			"is only the placeholder of a credential; take the value from a Secret: {$from: secret/NAME, key: KEY}"))
	}
	if spec == m.Spec {
		return m, violations
	}
	kept := *m
	kept.Spec = spec
	return &kept, violations
}
