package e2e

import (
	"fmt"
	"strings"

	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// teamsShareConfigs follows docs/access.md. The first team uses the command line, and the others the API.
func (w composeWorld) teamsShareConfigs() {
	const teams = 30
	w.run("apply", "-f", appDatabaseExample)
	w.apply(w.postgres.config("default", managerPassword)+w.nats.config(), "-n", "platform")
	for _, group := range []string{"postgres", "nats"} {
		w.run("patch", "providerconfig."+group+"/default", "-n", "platform", "-p",
			`{"spec": {"sharedWith": {"namespaces": ["*"], "through": [{"apiVersion": "example.com/v1", "kind": "AppDatabase"}]}}}`)
	}
	token := strings.TrimSpace(w.run("token", "create", "alice", "--role", "editor", "-n", "team-0"))
	alice := func(args ...string) []string { return append(args, "--token", token, "-n", "team-0") }
	orders := appDatabase("orders", "configNamespace: platform")
	seen := w.feed(orders, alice("plan", "-f", "-")...) + w.feed(orders, alice("apply", "-f", "-", "--wait")...)

	for i := 1; i < teams; i++ {
		namespace := fmt.Sprint("team-", i)
		made, err := w.Client.CreateToken(w.t.Context(), &apiv1.CreateTokenRequest{Token: &apiv1.Token{Role: apiv1.Role_ROLE_EDITOR, Namespaces: []string{namespace}}})
		w.check(err)
		team, err := client.New(w.State.Address, made.GetSecret())
		w.check(err)
		_, err = team.Apply(w.t.Context(), &apiv1.ApplyRequest{Resources: []*apiv1.Resource{{
			ApiVersion: "example.com/v1", Kind: "AppDatabase", Metadata: &apiv1.Metadata{Namespace: namespace, Name: "orders"}, Spec: `{"configNamespace":"platform"}`,
		}}})
		w.check(err)
		w.check(team.Close())
	}
	w.run("wait", "--for=condition=Ready", "appdatabase", "--all", "-A")
	for i := range teams {
		own, next := w.login(fmt.Sprint("team-", i), "orders"), w.login(fmt.Sprint("team-", (i+1)%teams), "orders")
		w.equal("the session", w.psql(own["url"], "SELECT current_database()"), own["database"])
		w.mentions(w.postgres.psql(own, next["database"]), "permission denied for database")
	}

	victim := w.login("team-1", "orders")["database"]
	const viaPlatform = "providerConfigRef: {name: default, namespace: platform}, "
	intruder := managed("postgres.setpoint.dev/v1", "Role", "intruder", viaPlatform+"forProvider: {login: true, memberOf: ["+victim+"]}")
	w.mentions(w.refused(intruder, alice("apply", "-f", "-")...), "shared only", "appdatabase.example.com")
	w.mentions(w.refused(intruder, alice("plan", "-f", "-")...), "shared only")
	w.mentions(w.refused("", alice("patch", "role/orders", "-p", `{"spec": {"forProvider": {"memberOf": ["`+victim+`"]}}}`)...), "change appdatabase/orders instead")
	w.mentions(w.refused("", alice("discover", "database")...), "not found")
	for _, args := range [][]string{{"get", "secret", "default-login", "--reveal"}, {"get", "providerconfig.postgres"}, {"discover", "database"}} {
		w.mentions(w.refused("", append(args, "--token", token, "-n", "platform")...), "the token alice (editor in team-0) may not")
	}
	w.equal("the intruder exists", fmt.Sprint(w.postgres.hasRole("intruder")), "false")

	for _, args := range [][]string{
		{"get", "secret", "orders", "--reveal", "-o", "yaml"}, {"describe", "role/orders"}, {"tree", "appdatabase/orders"}, {"history", "role/orders"},
	} {
		seen += w.run(alice(args...)...)
	}
	for _, args := range [][]string{{"get", "managed", "-o", "yaml"}, {"get", "secrets", "-o", "yaml"}, {"events"}, {"audit"}} {
		seen += w.run(append(args, "--token", token, "-A")...)
	}
	w.mentions(seen, w.login("team-0", "orders")["password"])
	for _, hidden := range []string{managerPassword, "default-login", "team-1"} {
		if strings.Contains(seen, hidden) {
			w.t.Errorf("a team was shown %q", hidden)
		}
	}
	for i := range teams {
		_, err := w.Client.Delete(w.t.Context(), &apiv1.DeleteRequest{
			Resources: []*apiv1.Deletion{{Ref: &apiv1.ResourceRef{Kind: "appdatabase", Namespace: fmt.Sprint("team-", i), Name: "orders"}}}, DeleteData: true,
		})
		w.check(err)
	}
	w.run("wait", "--for=delete", "appdatabase/orders", "-n", "team-1")
	w.equal("what is left of "+victim, w.things(victim), noThings)
}
