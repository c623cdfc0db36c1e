package providertest

import (
	"slices"
	"strings"
	"sync"

	"github.com/setpoint/setpoint/internal/platform/mask"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
)

// minSecretBytes is the length below which a value turns up in any text by chance.
const minSecretBytes = 6

// secrets knows every secret that the provider has been sent, and notes where one
// came back.
type secrets struct {
	mu  sync.Mutex
	all []string
	// telling are those whose presence in a text proves a leak.
	telling []string
	leaks   []string
}

func (s *secrets) add(value string) { s.keep(value, true) }

// addFrom adds the sensitive values of a document. One that the document also has
// in the open, as when a password equals its user's name, proves nothing.
func (s *secrets) addFrom(doc map[string]any, of *schema) {
	values, text := of.sensitive(doc), jsondoc.Encode(doc)
	all := strings.Join(values, "\x00")
	for _, value := range values {
		s.keep(value, strings.Count(text, value) <= strings.Count(all, value))
	}
}

func (s *secrets) keep(value string, telling bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.all = append(s.all, value); telling && len(strings.TrimSpace(value)) >= minSecretBytes {
		s.telling = append(s.telling, value)
	}
}

func (s *secrets) mask(text string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return mask.Text(text, s.all)
}

// scan notes a leak if one of the texts, which people get to see, holds a secret.
func (s *secrets) scan(where string, texts ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, text := range texts {
		if mask.Text(text, s.telling) != text && !slices.Contains(s.leaks, where) {
			s.leaks = append(s.leaks, where)
		}
	}
}

// takeLeaks returns the places in which secrets were found since it was last called.
func (s *secrets) takeLeaks() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	leaks := s.leaks
	s.leaks = nil
	return leaks
}
