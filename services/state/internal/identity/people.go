package identity

import (
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// startupAdmin is the name of the admin token that the state service is started with. No stored token can have it.
const startupAdmin = "admin"

func tokenID(name string) string    { return "token:" + name }
func emailID(address string) string { return "email:" + strings.ToLower(address) }

// subjectID is unambiguous, because an issuer's URL has no fragment.
func subjectID(issuer, subject string) string { return "oidc:" + issuer + "#" + subject }

// MayBe reports whether p may be one of the people who did something at the time since. That is so if it shares an id
// with them, or if its token, or one in its chain of creators, was created by one of them from that time on.
func (p Principal) MayBe(people []string, since time.Time) bool {
	if slices.ContainsFunc(p.People, func(id string) bool { return slices.Contains(people, id) }) {
		return true
	}
	// Every other creator has passed its ids on.
	origin := p.Token.GetOriginTime()
	return origin != nil && !origin.AsTime().Before(since) && slices.Contains(people, tokenID(startupAdmin))
}

// SetCreator records on a token that p created it at a time, and who may therefore hold it. The start-up admin token
// is no person, so each token that it creates is a person of its own.
func (p Principal) SetCreator(t *apiv1.Token, at time.Time) {
	t.Creator = p.Name
	people := []string{tokenID(t.GetName())}
	if t.GetEmail() != "" {
		people = append(people, emailID(t.GetEmail()))
	}
	if p.Name == startupAdmin {
		t.OriginTime = timestamppb.New(at)
	} else {
		t.OriginTime = p.Token.GetOriginTime()
		people = append(people, p.People...)
	}
	t.People = asSet(people)
}
