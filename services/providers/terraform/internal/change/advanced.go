package change

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

var (
	versionName = regexp.MustCompile(`(^|_)version$`)
	// exactVersion matches the attributes that hold a protocol version, where "1" and "1.2" are different settings.
	exactVersion = regexp.MustCompile(`tls|ssl|http|protocol|ike`)
	digits       = regexp.MustCompile(`\d+`)
)

// RaisedByTarget returns the paths whose declared values the target has only completed, as "15" to "15.4", or raised.
// The argument advances is the mapping's field of that name.
func (want *Desired) RaisedByTarget(prior cty.Value, advances map[string]string) (paths []string) {
	for _, m := range want.Root.Members {
		if m.Type != cty.String || m.Hidden() || !versionName.MatchString(m.Name) || exactVersion.MatchString(m.Name) {
			continue
		}
		declared := m.Text(want.Config.GetAttr(m.Name))
		if declared != "" && strings.HasPrefix(m.Text(prior.GetAttr(m.Name)), declared+".") {
			paths = append(paths, m.Field)
		}
	}
	text := func(v cty.Value, path string) string {
		if m, values := want.Root.At(v, tfschema.CamelCase(path)); len(values) == 1 {
			return m.Text(values[0])
		}
		return ""
	}
	for _, path := range slices.Sorted(maps.Keys(advances)) {
		allowed := advances[path] == "" || cmp.Or(text(want.Config, advances[path]), text(prior, advances[path])) == "true"
		if allowed && isLater(text(prior, path), text(want.Config, path)) {
			paths = append(paths, tfschema.CamelCase(path))
		}
	}
	return paths
}

// isLater reports whether an observed amount is higher than the declared one, or an observed version is newer within
// the same major version. The major version of 15.4 is 15, and that of 8.0.35 is 8.0.
func isLater(observed, declared string) bool {
	is, wanted := digits.FindAllString(observed, -1), digits.FindAllString(declared, -1)
	if len(wanted) == 0 || len(is) < len(wanted) {
		return false
	}
	major := min(len(wanted), len(is)-1, 2)
	byValue := func(a, b string) int {
		a, b = strings.TrimLeft(a, "0"), strings.TrimLeft(b, "0")
		return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
	}
	return slices.Equal(is[:major], wanted[:major]) && slices.CompareFunc(is, wanted, byValue) > 0
}
