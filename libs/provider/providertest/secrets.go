package providertest

import (
	"slices"
	"strings"
	"sync"

	"github.com/setpoint/setpoint/internal/platform/mask"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
)

// minSecretBytes is the length below which a value may appear in any text by chance.
const minSecretBytes = 6

// secrets records every secret that was sent to the provider, and where the provider returned one.
type secrets struct {
	mu  sync.Mutex
	all []string
	// detectable are the secrets whose presence in a text proves a leak.
	detectable []string
	leaks      []string
}

func (s *secrets) add(value string) { s.keep(value, true) }

// addFrom adds the sensitive values of a document. A value that is also in a field that is not sensitive, such as
// a password that equals the user name, is masked but does not count as a leak.
func (s *secrets) addFrom(doc map[string]any, of *schema) {
	values := of.sensitive(doc)
	text := jsondoc.Encode(doc)
	all := strings.Join(values, "\x00")
	for _, value := range values {
		s.keep(value, strings.Count(text, value) <= strings.Count(all, value))
	}
}

func (s *secrets) keep(value string, detectable bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.all = append(s.all, value)
	if detectable && len(strings.TrimSpace(value)) >= minSecretBytes {
		s.detectable = append(s.detectable, value)
	}
}

func (s *secrets) mask(text string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return mask.Text(text, s.all)
}

// scan records a leak if one of the texts, which users can see, contains a secret.
func (s *secrets) scan(where string, texts ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	text := strings.Join(texts, "\x00")
	if text != "" && mask.Text(text, s.detectable) != text && !slices.Contains(s.leaks, where) {
		s.leaks = append(s.leaks, where)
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
