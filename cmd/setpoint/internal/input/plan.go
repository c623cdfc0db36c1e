package input

import (
	"encoding/json"
	"fmt"
	"io"
)

// ReadPlan returns the server's saved plan from a file that `plan --out` wrote,
// or from stdin if path is "-". The rest of the file is only for display.
func ReadPlan(path string, stdin io.Reader) ([]byte, error) {
	raw, err := load(path, stdin)
	if err != nil {
		return nil, err
	}
	name := displayName(path)
	var plan struct {
		FormatVersion int    `json:"formatVersion"`
		SavedPlan     []byte `json:"savedPlan"`
	}
	switch text, fault := decode(name, raw); {
	case fault != nil || json.Unmarshal([]byte(text), &plan) != nil || plan.FormatVersion == 0:
		return nil, fmt.Errorf(`read %s: it is not a plan, or is damaged; `+
			`"setpoint plan --out FILE" writes a plan, and -f takes manifests`, name)
	case len(plan.SavedPlan) == 0:
		return nil, fmt.Errorf(`read %s: it only describes a plan, as -o json does; `+
			`"setpoint plan --out FILE" writes one that can be applied`, name)
	default:
		return plan.SavedPlan, nil
	}
}
