package fields

import (
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// LateValues returns the fields that late initialisation has added to r's forProvider.
func LateValues(r *store.Record) (map[string]any, error) {
	if r.GetDeclaredSpec() == "" {
		return nil, nil
	}
	_, shown, err := catalog.ParseSpec(r.GetResource().GetSpec())
	if err != nil {
		return nil, err
	}
	_, declared, err := catalog.ParseSpec(r.GetDeclaredSpec())
	for name := range declared {
		delete(shown, name)
	}
	return shown, err
}
