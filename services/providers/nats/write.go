package nats

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"

	"github.com/setpoint/setpoint/libs/provider"
)

var errTaken = errors.New("the name is taken; the existing stream or consumer was left as it is")

// liveObject is the stream or consumer that a mutation is for, as read just before the write.
type liveObject struct {
	conn *session
	at   location
	// entry is nil if the name is free.
	*entry
}

func (k kindModel[Spec, State]) find(
	ctx context.Context, s *server, m *provider.Mutation[Spec],
) (t liveObject, err error) {
	if t.at, err = k.locate(m.ExternalName, &m.Spec); err != nil {
		return t, err
	}
	if t.conn, err = s.session(ctx); err != nil {
		return t, err
	}
	t.entry, err = t.conn.get(ctx, t.at)
	return t, provider.Retry(err)
}

// findObserved is like find, but returns an error if the name now belongs to another object than the observed one.
func (k kindModel[Spec, State]) findObserved(
	ctx context.Context, s *server, m *provider.Mutation[Spec],
) (liveObject, error) {
	t, err := k.find(ctx, s, m)
	if err != nil || t.entry == nil {
		return t, err
	}
	if same := m.Incarnation == t.incarnation() || m.Incarnation == "" && t.stamp() == m.UID; !same {
		return t, provider.Retry(
			fmt.Errorf("it is not the %s that was observed; another has taken its name, and is left as it is", k.noun))
	}
	_, err = k.externalName(t.at, t.Config)
	return t, provider.Terminal(err)
}

// create checks that the name is free, because JetStream reports success if an object with the same settings
// exists. One that someone else creates in between lacks the stamp, so its settings differ and JetStream refuses.
func (k kindModel[Spec, State]) create(
	ctx context.Context, s *server, m *provider.Mutation[Spec],
) (done provider.Done, err error) {
	defer func() { err = k.failed("create", &m.Resource, err) }()
	t, err := k.find(ctx, s, m)
	if err != nil {
		return done, err
	}
	if t.entry != nil {
		return done, provider.Retry(errTaken)
	}
	next := k.initialSettings(m.ExternalName)
	if err := k.prepare(&m.Resource, t.at, next, everything); err != nil {
		return done, err
	}
	stamp(next, m.UID)
	made, err := t.send(ctx, "create", next)
	if err != nil {
		return done, err
	}
	return provider.Done{Incarnation: made.incarnation(), PrivateState: s.privateState(made)}, nil
}

func (k kindModel[Spec, State]) update(
	ctx context.Context, s *server, m *provider.Mutation[Spec],
) (done provider.Done, err error) {
	defer func() { err = k.failed("update", &m.Resource, err) }()
	if err := k.waitForPublishers(ctx, s, m); err != nil {
		return done, err
	}
	return done, retryDuringMove(ctx, m.Differences, func() error { return k.updateOnce(ctx, s, m) })
}

func (k kindModel[Spec, State]) updateOnce(ctx context.Context, s *server, m *provider.Mutation[Spec]) error {
	t, err := k.findObserved(ctx, s, m)
	switch {
	case err != nil:
		return err
	case t.entry == nil:
		return provider.Retry(errors.New("it no longer exists"))
	case len(m.Differences) == 0:
		return nil
	}
	next := maps.Clone(t.Config)
	// Removed alone is true of others' entries too, once the whole map has been removed.
	dropMetadata(next, func(key string) bool { return m.Removed(metadataKey, key) && m.Changed(metadataKey, key) })
	if err := k.prepare(&m.Resource, t.at, next, m.Changed); err != nil {
		return err
	}
	_, err = t.send(ctx, "update", next)
	switch {
	case err == nil:
		s.waiting.leave(t.at)
	case hasCode(err, codeMoveAndScale):
		// The remaining change shows as a difference, and the next update makes it.
		_, err = t.send(ctx, "update", moveOrScale(t.Config, next))
	case hasCode(err, codeSubjectsOverlap):
		err = s.resolveOverlap(ctx, t, next, err)
	case hasCode(err, codeMirrorIsFixed) && next["mirror"] == nil:
		err = fmt.Errorf(
			"%w; a mirror can be promoted only from NATS 2.12 on, so upgrade the server or declare the mirror again", err)
	}
	return err
}

func (k kindModel[Spec, State]) delete(ctx context.Context, s *server, m *provider.Mutation[Spec]) error {
	t, err := k.findObserved(ctx, s, m)
	if err == nil && t.entry != nil {
		if err = t.conn.call(ctx, t.at.endpoint("DELETE"), nil, new(struct{})); notFound(err) {
			return nil
		}
		err = classifyWriteError(err)
	}
	return k.failed("delete", &m.Resource, err)
}

// prepare writes the selected fields into s, and checks the result.
func (k kindModel[Spec, State]) prepare(r *provider.Resource[Spec], at location, s settings, selected selector) error {
	if err := checkMetadata(valueOf[map[string]string](encode(&r.Spec), metadataKey)); err != nil {
		return err
	}
	s.patch(reflect.ValueOf(&r.Spec).Elem(), selected)
	if err := k.finalize(r, s, selected); err != nil {
		return provider.Terminal(err)
	}
	if _, err := k.externalName(at, s); err != nil {
		return provider.Terminal(fmt.Errorf("with these settings %w", err))
	}
	return nil
}

// send carries out "create" or "update", and never one in place of the other.
func (t liveObject) send(ctx context.Context, action string, s settings) (*entry, error) {
	endpoint := t.at.endpoint("CREATE")
	request := any(s)
	if t.at.consumer != "" {
		request = map[string]any{"stream_name": t.at.stream, "config": s, "action": action}
	} else if action == "update" {
		endpoint = t.at.endpoint("UPDATE")
	}
	var written entry
	return &written, classifyWriteError(t.conn.call(ctx, endpoint, request, &written))
}
