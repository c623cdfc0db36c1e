package state_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

const (
	writesLogin = `{"writeConnectionSecretToRef":{"name":"login"}}`
	usesLogin   = `{"password":{"$from":"secret/login","key":"password"}}`
)

func TestConnectionSecretFollowsItsOwner(t *testing.T) {
	p := newControlPlane(t)
	owner, login := p.makeReady(toy("Widget", "a", writesLogin)), secret("login", nil)
	want := map[string]string{"password": "password-of-a"}
	equal(t, "values", p.get(login).GetStringData(), want)
	refused(t, p.tryApply(secret("login", map[string]string{"password": "other"})), "INVALID", "widget/a")

	p.delete(login)
	c := p.claim(owner)
	p.report(c, converged(c))
	equal(t, "values after a delete", p.get(login).GetStringData(), want)

	user := p.put(widget("user", usesLogin))
	refused(t, p.tryDelete(owner), "IN_USE", "widget/user")
	p.delete(owner, user)
	p.finishDelete(owner)
	equal(t, "the secret exists after the external resource is deleted", p.exists(login), false)
}

func TestOrphanKeepsItsConnectionSecret(t *testing.T) {
	p := newControlPlane(t)
	owner := p.makeReady(toy("Widget", "a", `{"deletionPolicy":"Orphan","writeConnectionSecretToRef":{"name":"login"}}`))
	p.delete(owner)
	p.finishDelete(owner)
	login := p.get(secret("login", nil))
	equal(t, "values", login.GetStringData(), map[string]string{"password": "password-of-a"})
	equal(t, "owners", login.GetMetadata().GetOwnerReferences(), nil)
}

func TestConnectionSecretNeverReplacesAUsersSecret(t *testing.T) {
	p := newControlPlane(t)
	owner := p.put(toy("Widget", "a", writesLogin))
	c := p.claim(owner)
	mine := secret("login", map[string]string{"password": "mine"})
	p.apply(mine)
	p.report(c, converged(c))
	equal(t, "Ready", p.condition(owner, status.Ready).Status, "")

	c = p.claim(owner)
	mentions(t, c.GetManaged().GetProblem(), "secret/login")
	p.send(&workerv1.Report{Id: c.GetId(), Token: c.GetToken()})
	p.delete(owner)
	p.finishDelete(owner)
	equal(t, "values", p.get(mine).GetStringData(), mine.GetStringData())
}

func TestChangingASecretKeyGivesItsUsersANewGeneration(t *testing.T) {
	p := newControlPlane(t)
	login := p.put(secret("login", map[string]string{"password": "old", "other": "1"}))
	r := p.makeReady(widget("a", usesLogin))
	before := p.forceClaim(r)

	p.patch(login, `{"stringData":{"other":"2"}}`)
	equal(t, "verdict after another key changed", p.mark(before, ledgerFor("a")).GetVerdict(), accepted)
	p.patch(login, `{"stringData":{"password":"new"}}`)
	equal(t, "verdict after the rotation", p.mark(before, ledgerFor("a")).GetVerdict(), stale)
	p.report(before, converged(before))

	m := p.claim(r).GetManaged()
	equal(t, "generation", m.GetGeneration(), 2)
	equal(t, "forProvider", m.GetForProvider(), `{"password":"new"}`)
	equal(t, "values to mask", m.GetSecretValues(), []string{"new"})
	if maps.Equal(m.GetInputVersions(), before.GetManaged().GetInputVersions()) {
		t.Errorf("the input versions are still %v", m.GetInputVersions())
	}
	equal(t, "values", p.get(login).GetStringData(), map[string]string{"password": "new", "other": "2"})
}

func TestRotatedConfigSecretWakesTheConfigsUsers(t *testing.T) {
	p := newControlPlane(t)
	p.apply(secret("login", map[string]string{"password": "old"}))
	config := p.put(toy("ProviderConfig", "default", usesLogin))
	r := p.makeReady(widget("a", `{}`))
	p.apply(secret("login", map[string]string{"password": "new"}))
	p.expectIdle(config)
	equal(t, "config", p.claim(r).GetManaged().GetRoute().GetScope().GetConfig(), `{"password":"new"}`)
}

func TestReferenceWaitsAndIsWokenWithItsValue(t *testing.T) {
	p := newControlPlane(t)
	r := p.put(widget("b", `{"color":{"$from":"widget/a","path":"status.atProvider.id"}}`))
	c := p.claim(r)
	mentions(t, c.GetManaged().GetWaiting(), "widget/a")
	p.report(c, &workerv1.Outcome{Progress: progress(c, nil)})

	p.makeReady(widget("a", `{}`))
	m := p.claim(r).GetManaged()
	equal(t, "waiting", m.GetWaiting(), "")
	equal(t, "forProvider", m.GetForProvider(), `{"color":"id-a"}`)
	mentions(t, p.get(r).GetSpec(), "$from")
}

func TestSecretValuesShowOnlyWhenRevealed(t *testing.T) {
	p := newControlPlane(t)
	const value = "hunter2"
	w := p.watch(nil, "")
	s := secret("s", map[string]string{"text": value})
	s.Data = map[string][]byte{"binary": []byte(value + "\xff")}
	applied, err := p.api.Apply(p.ctx, &apiv1.ApplyRequest{RequestId: "kept", Resources: []*apiv1.Resource{s}})
	check(t, err)
	r := p.put(toy("Widget", "a", writesLogin))
	c := p.claim(r)
	outcome := converged(c)
	outcome.ConnectionDetails = map[string][]byte{"password": []byte(value)}
	outcome.Progress.Private = &workerv1.Private{
		GeneratedSecrets: map[string]string{"password": value}, ProviderState: []byte(value),
	}
	p.report(c, outcome)

	equal(t, "revealed text", p.get(s).GetStringData(), s.GetStringData())
	equal(t, "revealed bytes", p.get(s).GetData(), s.GetData())
	equal(t, "private state", p.forceClaim(r).GetManaged().GetPrivate(), outcome.GetProgress().GetPrivate())

	got, err := p.api.Get(p.ctx, &apiv1.GetRequest{Ref: manifest.Ref(s)})
	check(t, err)
	listed, err := p.api.List(p.ctx, &apiv1.ListRequest{})
	check(t, err)
	literal := p.tryApply(widget("b", `{"password":"`+value+`"}`))
	refused(t, literal, "INVALID", "Secret")
	if shown := fmt.Sprint(applied, got, listed, w.take(4), literal); strings.Contains(shown, value) {
		t.Errorf("a value shows in %s", shown)
	}

	conn := p.database()
	rows, err := conn.Query(p.ctx, `SELECT tablename FROM pg_tables WHERE schemaname = 'public'`)
	check(t, err)
	tables, err := pgx.CollectRows(rows, pgx.RowTo[string])
	check(t, err)
	var dump string
	for _, table := range tables {
		var text string
		check(t, conn.QueryRow(p.ctx, `SELECT coalesce(string_agg(t::text, ''), '') FROM `+table+` t`).Scan(&text))
		dump += text
	}
	readable := func(s string) bool { return strings.Contains(dump, s) || strings.Contains(dump, fmt.Sprintf("%x", s)) }
	equal(t, "the name of a key is readable in the tables", readable("binary"), true)
	equal(t, "a value is readable in the tables", readable(value), false)
}
