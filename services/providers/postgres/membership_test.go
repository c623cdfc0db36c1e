package postgres_test

import "testing"

func TestOnlyDeclaredMembershipsAreEverRevoked(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	a, b, byHand := unique("a"), unique(`b"Ç`), unique("c")
	for _, group := range []string{a, b, byHand} {
		r.thing("Role", group, `{}`).do("create")
	}
	role := r.thing("Role", unique("app"), `{"memberOf":[`+quote(b)+`,`+quote(a)+`]}`).do("create")
	memberOf := func(want string) {
		t.Helper()
		r.is(want, "(pg_has_role($1::name, $2::name, 'USAGE'), pg_has_role($1::name, $3::name, 'USAGE'), pg_has_role($1::name, $4::name, 'USAGE'))", role.ExternalName, a, b, byHand)
	}
	r.exec("GRANT " + byHand + " TO " + role.ExternalName)
	role.differs()
	memberOf("(t,t,t)")

	role.edit(`{"memberOf":[` + quote(a) + `]}`).differs("memberOf").do("update")
	memberOf("(t,f,t)")
	// What has been revoked is forgotten, so a person may grant it again.
	r.exec("GRANT " + sqlName(b) + " TO " + role.ExternalName + "; SET ROLE " + r.login + "; REVOKE " + a + " FROM " + role.ExternalName + "; RESET ROLE")
	role.differs("memberOf").do("update")
	memberOf("(t,t,t)")

	// An ignored field is absent and not removed.
	role.edit(`{"connectionLimit":1}`).differs("connectionLimit").do("update")
	memberOf("(t,t,t)")
	role.edit(`{}`, "memberOf").differs("memberOf").do("update")
	memberOf("(f,t,t)")
}

func TestARoleIsNotMadeWithoutItsMemberships(t *testing.T) {
	t.Parallel()
	role := newRig(t).thing("Role", unique("app"), `{"memberOf":["nobody"]}`)
	role.refuses("create", retry, `role "nobody" does not exist`)
	role.expect("oid", "")
}

func TestAnAdoptedMembershipIsRevokedOnlyWithConsent(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	group := r.thing("Role", unique("group"), `{}`).do("create")
	name := r.thing("Role", unique("app"), `{}`).do("create").ExternalName
	r.exec("GRANT " + group.ExternalName + " TO " + name)
	role := r.thing("Role", name, `{"memberOf":["`+group.ExternalName+`"]}`).adopt().differs()
	for range 2 {
		role.edit(`{"memberOf":[]}`).takes("memberOf", "someone else granted", group.ExternalName)
	}
	if r.ask("current_setting('server_version_num')::int >= 160000") == "true" {
		role.refuses("update", retry, "take it out of", `granted by role "postgres"`)
		r.exec("ALTER ROLE " + r.login + " SUPERUSER")
	}
	role.do("update")
	r.is("false", "pg_has_role($1::name, $2::name, 'MEMBER')", role.ExternalName, group.ExternalName)
}

func TestTheMembershipsThatAProviderTakesAreNoDrift(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	own := r.thing("Role", r.login, `{"memberOf":[]}`).adopt()
	owner := r.thing("Role", unique("owner"), `{"memberOf":[]}`).do("create")
	r.thing("Database", unique("db"), `{"owner":"`+owner.ExternalName+`"}`).do("create")
	r.is("true", "pg_has_role($1::name, $2::name, 'USAGE')", r.login, owner.ExternalName)
	own.differs()
	owner.differs()
}

func TestAMembershipMadeByHandOutlastsItsPlaceInTheList(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	role, declared := s.memberOf(), s.memberOf().ExternalName
	s.own("GRANT " + s.role + " TO " + role.ExternalName)
	role.edit(`{"memberOf":["` + s.role + `","` + declared + `"]}`).takesNothing().do("update")
	role.edit(`{}`, "memberOf").takesNothing().do("update")
	role.expect("(pg_has_role(oid, '"+s.role+"', 'MEMBER'), pg_has_role(oid, '"+declared+"', 'MEMBER'))", "(t,f)")
}

func TestAMembershipIsRevokedAlthoughTheAnswerToItsGrantWasLost(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	member := `{"memberOf":["` + s.role + `"]}`
	for verb, role := range map[string]*thing{
		"create": s.thing("Role", unique("app"), member),
		"update": s.memberOf().edit(member),
	} {
		role.observe()
		if err := role.try(verb); err != nil {
			t.Fatal(err)
		}
		role.adopt().edit(`{"memberOf":[]}`).takesNothing().do("update")
		role.expect("pg_has_role(oid, '"+s.role+"', 'MEMBER')", "false")
	}
}
