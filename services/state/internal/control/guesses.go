package control

import (
	"crypto/sha256"
	"slices"
	"sync"
	"time"

	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
)

const (
	// maxGuesses is how many different contents a principal may try for one Secret within guessWindow.
	maxGuesses  = 10
	guessWindow = time.Hour
)

// guessLimiter stops a principal who may plan, but may not reveal, from searching for a Secret's value. A plan has to
// say whether a Secret changes, and so confirms a correct guess. Planning the same contents again is not counted.
type guessLimiter struct {
	mu sync.Mutex
	// tried has the digests of the contents that were tried since the window began.
	tried map[guesser][][sha256.Size]byte
	began time.Time
}

type guesser struct{ principal, secret string }

// allow counts the contents that a caller has given for the resource with a key, if that is a Secret which the caller
// may not reveal. Past the limit it refuses them, whether or not they are correct.
func (l *guessLimiter) allow(c Caller, k string, contents func() []byte) error {
	kind, _, _ := key.Split(k)
	if kind != catalog.Secret || c.As(identity.Admin, identity.Editor).May(identity.Reveal, k) {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.began) >= guessWindow {
		l.tried = map[guesser][][sha256.Size]byte{}
		l.began = time.Now()
	}
	who := guesser{c.Name, k}
	digest := sha256.Sum256(contents())
	if slices.Contains(l.tried[who], digest) {
		return nil
	}
	if len(l.tried[who]) >= maxGuesses {
		return c.Refuse("plan more than %d different contents for %s within an hour, since a plan shows whether they "+
			"equal the stored ones; wait, or use a token that may reveal it", maxGuesses, key.ShortWithNamespace(k))
	}
	l.tried[who] = append(l.tried[who], digest)
	return nil
}
