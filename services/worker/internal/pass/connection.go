package pass

import (
	"bytes"
	"maps"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/mask"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/services/worker/internal/decide"
)

// connectionDetails returns the connection details of the latest observation. It omits those that contain a Secret's
// value which a policy has kept from being written, and reports whether there is such a value. For an external
// resource that is only observed, the values in the spec are assumed to be right.
func (p *pass) connectionDetails() (details map[string][]byte, stale bool) {
	details = p.got.GetConnectionDetails()
	for path, version := range p.m.GetInputVersions() {
		if version == p.m.GetLedger().GetInputVersions()[path] ||
			decide.Ownership(p.m, p.got) == workerv1.Origin_ORIGIN_WATCHED {
			continue
		}
		spec, _ := jsondoc.Parse(p.m.GetForProvider()) // The state service has encoded it.
		found, _ := jsondoc.Lookup(spec, path)
		value, _ := found.(string)
		details = maps.Clone(details)
		stale = true
		maps.DeleteFunc(details, func(_ string, detail []byte) bool {
			// In a URL, the value is escaped.
			return bytes.Contains(detail, []byte(value)) || mask.Text(string(detail), []string{value}) != string(detail)
		})
	}
	return details, stale || len(p.unwritten()) > 0
}
