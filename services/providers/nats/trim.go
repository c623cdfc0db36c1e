package nats

import (
	"context"
	"errors"
	"maps"
	"reflect"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/setpoint/setpoint/libs/provider"
)

// lossCheck says what an update would remove through one field, or returns "".
type lossCheck func(context.Context, *proposal) (string, error)

// proposal is a stream or a consumer as it is now, and the settings that its spec asks for.
type proposal struct {
	conn *session
	*report
	next settings
}

// loss asks the server only about the fields through which an update can remove something.
func (k model[Spec, State]) loss(ctx context.Context, s *server, r *provider.Resource[Spec], d provider.Difference) (string, error) {
	check := k.losses[d.Path]
	if check == nil {
		return "", nil
	}
	at, err := k.locate(r.ExternalName, &r.Spec)
	if err != nil {
		return "", err
	}
	conn, err := s.session(ctx)
	if err != nil {
		return "", err
	}
	current, err := conn.report(ctx, at, nil)
	if current == nil || err != nil {
		return "", err
	}
	if current.leaderless() || current.Now.IsZero() {
		return "", errors.New("the server has no current word on what is stored")
	}
	next := maps.Clone(current.Config)
	next.patch(reflect.ValueOf(&r.Spec).Elem(), everything)
	return check(ctx, &proposal{conn, current, next})
}

// lowered returns the next value of a limit if that is a stricter one, and otherwise 0.
// To the server, zero and less mean no limit.
func (p *proposal) lowered(key string) int64 {
	current, next := valueOf[int64](p.Config, key), valueOf[int64](p.next, key)
	if next > 0 && (current <= 0 || next < current) {
		return next
	}
	return 0
}

// worded is Sprintf with commas in its numbers.
func worded(format string, args ...any) string {
	return message.NewPrinter(language.English).Sprintf(format, args...)
}
