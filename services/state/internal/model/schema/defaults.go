package schema

import "github.com/setpoint/setpoint/internal/resource/jsondoc"

// nestedDefaults limits the objects and lists that defaults add to one document, because a recursive schema may have
// a default at every level.
const nestedDefaults = 1000

// FillDefaults sets the absent members of each object in v to their defaults. An absent object without a default of
// its own stays absent.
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
				fallback, _ = jsondoc.ParseDepth(jsondoc.Encode(fallback), MaxDepth) // This makes a deep copy.
			}
			v[name] = fallback
		}
		for name, member := range v {
			budget = s.Member(name).fillDefaults(member, budget)
		}
	}
	return budget
}
