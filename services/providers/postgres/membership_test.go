package postgres_test

import "testing"

func TestOnlyDeclaredMembershipsAreEverRevoked(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	a, b, byHand := unique("a"), unique(`b"Ç`), unique("c")
	for _, group := range []string{a, b, byHand} {
		r.resource("Role", group, `{}`).do("create")
	}
	role := r.resource("Role", unique("app"), `{"memberOf":[`+quote(b)+`,`+quote(a)+`]}`).do("create")
	memberOf := func(want string) {
		t.Helper()
		r.expectQuery(want, "(pg_has_role($1::name, $2::name, 'USAGE'), pg_has_role($1::name, $3::name, 'USAGE'), "+
			"pg_has_role($1::name, $4::name, 'USAGE'))", role.ExternalName, a, b, byHand)
	}
	r.exec("GRANT " + byHand + " TO " + role.ExternalName)
	role.expectDiffs()
	memberOf("(t,t,t)")

	role.edit(`{"memberOf":[` + quote(a) + `]}`).expectDiffs("memberOf").do("update")
	memberOf("(t,f,t)")
	// What has been revoked is forgotten, so a person may grant it again.
	r.exec("GRANT " + sqlName(b) + " TO " + role.ExternalName + "; SET ROLE " + r.login +
		"; REVOKE " + a + " FROM " + role.ExternalName + "; RESET ROLE")
	role.expectDiffs("memberOf").do("update")
	memberOf("(t,t,t)")

	// An ignored field is absent and not removed.
	role.edit(`{"connectionLimit":1}`).expectDiffs("connectionLimit").do("update")
	memberOf("(t,t,t)")
	role.edit(`{}`, "memberOf").expectDiffs("memberOf").do("update")
	memberOf("(f,t,t)")
}

func TestARoleIsNotMadeWithoutItsMemberships(t *testing.T) {
	t.Parallel()
	role := newRig(t).resource("Role", unique("app"), `{"memberOf":["nobody"]}`)
	role.expectFailure("create", retry, `role "nobody" does not exist`)
	role.expect("oid", "")
}

func TestAnAdoptedMembershipIsRevokedOnlyWithConsent(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	group := r.resource("Role", unique("group"), `{}`).do("create")
	name := r.resource("Role", unique("app"), `{}`).do("create").ExternalName
	r.exec("GRANT " + group.ExternalName + " TO " + name)
	role := r.resource("Role", name, `{"memberOf":["`+group.ExternalName+`"]}`).adopt().expectDiffs()
	for range 2 {
		role.edit(`{"memberOf":[]}`).expectLoss("memberOf", "someone else granted", group.ExternalName)
	}
	if r.query("current_setting('server_version_num')::int >= 160000") == "true" {
		role.expectFailure("update", retry, "take it out of", `granted by role "postgres"`)
		r.exec("ALTER ROLE " + r.login + " SUPERUSER")
	}
	role.do("update")
	r.expectQuery("false", "pg_has_role($1::name, $2::name, 'MEMBER')", role.ExternalName, group.ExternalName)
}

func TestTheProvidersOwnMembershipsAreNotDrift(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	own := r.resource("Role", r.login, `{"memberOf":[]}`).adopt()
	owner := r.resource("Role", unique("owner"), `{"memberOf":[]}`).do("create")
	r.resource("Database", unique("db"), `{"owner":"`+owner.ExternalName+`"}`).do("create")
	r.expectQuery("true", "pg_has_role($1::name, $2::name, 'USAGE')", r.login, owner.ExternalName)
	own.expectDiffs()
	owner.expectDiffs()
}

func TestAMembershipMadeByHandOutlastsItsPlaceInTheList(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	role, declared := s.memberOf(), s.memberOf().ExternalName
	s.execAsProvider("GRANT " + s.role + " TO " + role.ExternalName)
	role.edit(`{"memberOf":["` + s.role + `","` + declared + `"]}`).expectNoLoss().do("update")
	role.edit(`{}`, "memberOf").expectNoLoss().do("update")
	role.expect("(pg_has_role(oid, '"+s.role+"', 'MEMBER'), pg_has_role(oid, '"+declared+"', 'MEMBER'))", "(t,f)")
}

func TestAMembershipIsRevokedAlthoughTheAnswerToItsGrantWasLost(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	member := `{"memberOf":["` + s.role + `"]}`
	for verb, role := range map[string]*resource{
		"create": s.resource("Role", unique("app"), member),
		"update": s.memberOf().edit(member),
	} {
		role.observe()
		if err := role.try(verb); err != nil {
			t.Fatal(err)
		}
		role.adopt().edit(`{"memberOf":[]}`).expectNoLoss().do("update")
		role.expect("pg_has_role(oid, '"+s.role+"', 'MEMBER')", "false")
	}
}
