package nats

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/libs/provider"
)

// quietTime is how long a stream must get no message before a limit that it has just reached is applied.
const quietTime = 2 * time.Second

// lossCheck says what an update would remove through one field, or returns "".
type lossCheck func(context.Context, *plannedUpdate) (string, error)

// plannedUpdate is a stream or a consumer as it is now, and the settings that its spec asks for.
type plannedUpdate struct {
	conn *session
	*usage
	next settings
}

// loss asks the server only about the fields through which an update can remove something.
func (k kindModel[Spec, State]) loss(
	ctx context.Context, s *server, r *provider.Resource[Spec], d provider.Difference,
) (string, error) {
	check := k.losses[d.Path]
	if check == nil {
		return "", nil
	}
	p, err := k.planUpdate(ctx, s, r)
	if p == nil {
		return "", err
	}
	return check(ctx, p)
}

// planUpdate reads the stream or consumer and applies the spec to a copy of its settings. It returns nil if there
// is none.
func (k kindModel[Spec, State]) planUpdate(
	ctx context.Context, s *server, r *provider.Resource[Spec],
) (*plannedUpdate, error) {
	at, err := k.locate(r.ExternalName, &r.Spec)
	if err != nil {
		return nil, err
	}
	conn, err := s.session(ctx)
	if err != nil {
		return nil, err
	}
	current, err := conn.getUsage(ctx, at, nil)
	if current == nil {
		return nil, err
	}
	if current.leaderless() || current.Now.IsZero() {
		return nil, errors.New("the server has no current information on what is stored")
	}
	next := maps.Clone(current.Config)
	next.patch(reflect.ValueOf(&r.Spec).Elem(), everything)
	return &plannedUpdate{conn, current, next}, nil
}

// waitForPublishers delays a harmless update that would leave a stream full, so that the next message would push an
// old one out. A stream looks like that just after someone has raised its limit to save messages, and a drift
// repair can be quicker than their publishers. If messages arrive during the wait, the update is refused.
func (k kindModel[Spec, State]) waitForPublishers(ctx context.Context, s *server, m *provider.Mutation[Spec]) error {
	approved := slices.ContainsFunc(m.Differences, func(d provider.Difference) bool {
		return d.Destructive && slices.Contains([]string{"maxMsgs", "maxBytes", "discard"}, d.Path)
	})
	if approved || !m.Changed("maxMsgs") && !m.Changed("maxBytes") {
		return nil
	}
	p, err := k.planUpdate(ctx, s, &m.Resource)
	if p == nil || !p.wouldBeFull() {
		return provider.Retry(err)
	}
	loop.Sleep(ctx, quietTime) // If ctx ends, so does the read that follows.
	if p, err = k.planUpdate(ctx, s, &m.Resource); p == nil {
		return provider.Retry(err)
	}
	if loss, _ := lossByDiscard(ctx, p); loss != "" {
		return provider.Retry(fmt.Errorf("messages are arriving, and it would now remove %s, which needs consent", loss))
	}
	// The other fields were last checked before the wait.
	for _, d := range m.Differences {
		check := k.losses[d.Path]
		if check == nil || d.Destructive {
			continue
		}
		loss, err := check(ctx, p)
		if err != nil {
			return provider.Retry(err)
		}
		if loss != "" {
			return provider.Retry(fmt.Errorf("the change to %s would now remove %s, which needs consent", d.Path, loss))
		}
	}
	return nil
}

// lowered returns the next value of a limit if that is a stricter one, and otherwise 0.
// To the server, zero and less mean no limit.
func (p *plannedUpdate) lowered(key string) int64 {
	current, next := valueOf[int64](p.Config, key), valueOf[int64](p.next, key)
	if next > 0 && (current <= 0 || next < current) {
		return next
	}
	return 0
}

// formatCounts is Sprintf with commas in its numbers.
func formatCounts(format string, args ...any) string {
	return message.NewPrinter(language.English).Sprintf(format, args...)
}
