package schema

import "github.com/setpoint/setpoint/internal/resource/jsondoc"

// nestedDefaults bounds the objects and lists that defaults add to one document: a
// schema that refers to itself may have one at every level.
const nestedDefaults = 1000

// FillDefaults gives the absent members of each object in v their defaults. An object
// that is absent and has no default of its own stays absent.
func (s *Shape) FillDefaults(v any) { s.fillDefaults(v, nestedDefaults) }

func (s *Shape) fillDefaults(v any, budget int) (left int) {
	if s == nil {
		return budget
	}
	switch v := v.(type) {
	case []any:
		element := s.Element()
		for _, one := range v {
			budget = element.fillDefaults(one, budget)
		}
	case map[string]any:
		for _, name := range s.Fields() {
			fallback := s.Member(name).Default()
			if _, given := v[name]; given || fallback == nil || budget == 0 {
				continue
			}
			switch fallback.(type) {
			case []any, map[string]any:
				budget--
				fallback, _ = jsondoc.ParseDepth(jsondoc.Encode(fallback), MaxDepth) // A copy of what was parsed.
			}
			v[name] = fallback
		}
		for name, member := range v {
			budget = s.Member(name).fillDefaults(member, budget)
		}
	}
	return budget
}
