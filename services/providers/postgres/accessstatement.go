package postgres

import "strings"

// privilegeStatement is a GRANT or a REVOKE, split around its role.
type privilegeStatement struct{ before, role, after string }

// combine returns the text of statements. Those that differ only in their roles become one, because each statement
// makes the server rewrite the whole access control list.
func combine(statements []privilegeStatement) []string {
	var forms []privilegeStatement
	roles := map[privilegeStatement][]string{}
	for _, s := range statements {
		form := privilegeStatement{before: s.before, after: s.after}
		if roles[form] == nil {
			forms = append(forms, form)
		}
		roles[form] = append(roles[form], s.role)
	}
	texts := make([]string, len(forms))
	for i, form := range forms {
		texts[i] = form.before + strings.Join(roles[form], ", ") + form.after
	}
	return texts
}

// statements returns the GRANT and REVOKE statements for changes. They name only the privileges that change.
func (st *accessState) statements(changes []change) []privilegeStatement {
	role := identifier(st.role)
	if st.toPublic() {
		role = public
	}
	type form struct{ verb, preposition, suffix string }
	var forms []form
	objects := map[form][]string{}
	for _, c := range changes {
		add := func(verb string, set privileges, preposition, suffix string) {
			if f := (form{verb + " " + set.String(), preposition, suffix}); set != 0 {
				if objects[f] == nil {
					forms = append(forms, f)
				}
				objects[f] = append(objects[f], c.object.sql)
			}
		}
		add("GRANT", c.to.held&^c.from.held&^c.to.grantable, "TO", "")
		add("GRANT", c.to.grantable&^c.from.grantable, "TO", " WITH GRANT OPTION")
		add("REVOKE", c.from.held&^c.to.held, "FROM", " RESTRICT")
		add("REVOKE GRANT OPTION FOR", c.from.grantable&^c.to.grantable&c.to.held, "FROM", " RESTRICT")
	}

	prefix := ""
	on := strings.ToUpper(st.objectType)
	if st.objectType == onFunction {
		on = "ROUTINE" // FUNCTION would refuse a procedure.
	}
	if st.defaults {
		prefix = "ALTER DEFAULT PRIVILEGES FOR ROLE " + identifier(st.creator) + " "
		on += "S"
		if st.schema != "" {
			prefix += "IN SCHEMA " + identifier(st.schema) + " "
		}
	}
	statements := make([]privilegeStatement, len(forms))
	for i, f := range forms {
		target := strings.TrimSpace(on + " " + strings.Join(objects[f], ", "))
		statements[i] = privilegeStatement{prefix + f.verb + " ON " + target + " " + f.preposition + " ", role, f.suffix}
	}
	return statements
}
