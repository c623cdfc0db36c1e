package fieldpath

// Set is a set of paths. Its lookups take time in proportion to one path's length, however many paths it has.
// The zero value is empty.
type Set struct {
	// members is true for each path in the set. above is true for each path that has a member below it.
	members, above map[string]bool
}

// NewSet returns a set of paths.
func NewSet(paths ...string) *Set {
	s := &Set{}
	for _, path := range paths {
		s.Add(path)
	}
	return s
}

// Add adds a path.
func (s *Set) Add(path string) {
	if s.members == nil {
		s.members = map[string]bool{}
		s.above = map[string]bool{}
	}
	s.members[path] = true
	for i := range len(path) {
		if startsStep(path, i) {
			s.above[path[:i]] = true
		}
	}
}

// Has reports whether path is a member.
func (s *Set) Has(path string) bool { return s.members[path] }

// Covers reports whether path is a member or lies below one.
func (s *Set) Covers(path string) bool {
	for i := range len(path) {
		if startsStep(path, i) && s.members[path[:i]] {
			return true
		}
	}
	return s.members[path]
}

// HasBelow reports whether a member lies below path, and is not path itself.
func (s *Set) HasBelow(path string) bool { return s.above[path] }

// Overlaps reports whether a member is path, lies below it or contains it.
func (s *Set) Overlaps(path string) bool { return s.HasBelow(path) || s.Covers(path) }

// startsStep reports whether path lies below its first i bytes, as Within sees it.
func startsStep(path string, i int) bool { return i == 0 || path[i] == '.' || path[i] == '[' }
