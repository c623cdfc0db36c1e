package identity_test

import (
	"bytes"
	"context"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/statetest"
)

func TestWhoMayBeTheAuthorOfAChange(t *testing.T) {
	changed := time.Now()
	before, after := changed.Add(-time.Hour), changed.Add(time.Hour)
	create := func(creator identity.Principal, name, email string, at time.Time) identity.Principal {
		token := &apiv1.Token{Name: name, Email: email}
		creator.SetCreator(token, at)
		return identity.FromToken(token)
	}
	admin := identity.FromToken(&apiv1.Token{Name: "admin"})
	ann, bob := create(admin, "ann", "ann@example.com", before), create(admin, "bob", "", before)
	late := create(admin, "late", "", after)
	for _, c := range []struct {
		name             string
		author, approver identity.Principal
		want             bool
	}{
		{"the same token", ann, ann, true},
		{"the start-up token itself", admin, admin, true},
		{"two tokens of the start-up token", ann, bob, false},
		{"a later token of the start-up token, for another author", ann, late, false},
		{"a token that the author created", ann, create(ann, "a", "", before), true},
		{"the token that created the author", create(ann, "a", "", before), ann, true},
		{"down a chain", ann, create(create(ann, "a", "", before), "b", "bob@example.com", before), true},
		{"a token for the same address", ann, create(bob, "b", "Ann@Example.com", before), true},
		{"an earlier token of the start-up token", admin, bob, false},
		{"a later token of an earlier one", admin, create(bob, "b", "", after), false},
		{"a later token of the start-up token", admin, late, true},
		{"down a chain from that", admin, create(late, "b", "", after), true},
	} {
		t.Run(c.name, func(t *testing.T) {
			statetest.Equal(t, "may be the author", c.approver.MayBe(c.author.People, changed), c.want)
		})
	}
}

// storedTokens is a Source in which each token's secret is "setpoint_" and its name.
type storedTokens struct {
	identity.Source
	byName map[string]*apiv1.Token
}

func (s storedTokens) TokenByName(_ context.Context, name string) (*apiv1.Token, error) {
	return s.byName[name], nil
}

func (s storedTokens) TokenByDigest(_ context.Context, digest []byte) (*apiv1.Token, error) {
	for name, token := range s.byName {
		if bytes.Equal(digest, identity.Digest("setpoint_"+name)) {
			return token, nil
		}
	}
	return nil, nil
}

func TestATokenStoredWithoutPeopleGetsThoseOfItsCreators(t *testing.T) {
	created := timestamppb.Now()
	authenticator := identity.New(identity.Tokens{}, storedTokens{byName: map[string]*apiv1.Token{
		"a": {Name: "a", Creator: "admin", CreateTime: created},
		"b": {Name: "b", Creator: "a"},
		"c": {Name: "c", Creator: "b"},
	}})
	c, err := authenticator.Authenticate(t.Context(), "setpoint_c")
	statetest.Equal(t, "error", err, nil)
	statetest.Equal(t, "may be a", c.MayBe([]string{"token:a"}, time.Now()), true)
	statetest.Equal(t, "may be the earlier admin", c.MayBe([]string{"token:admin"}, created.AsTime()), true)
	statetest.Equal(t, "may be the later admin", c.MayBe([]string{"token:admin"}, created.AsTime().Add(1)), false)
}
