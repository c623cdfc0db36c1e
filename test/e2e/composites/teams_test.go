package composites_test

import (
	"fmt"
	"strings"

	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/test/e2e"
)

// teamsShareConfigs follows docs/guides/access.md. The first team uses the command line, and the others the API.
func (sp composeSuite) teamsShareConfigs() {
	const teams = 30
	sp.Run("apply", "-f", appDatabaseExample)
	sp.Apply(sp.postgres.Config("default", e2e.ManagerPassword)+sp.nats.Config(), "-n", "platform")
	for _, group := range []string{"postgres", "nats"} {
		sp.Run("patch", "providerconfig."+group+"/default", "-n", "platform", "-p",
			`{"spec": {"sharedWith": {"namespaces": ["*"], `+
				`"through": [{"apiVersion": "example.com/v1", "kind": "AppDatabase"}]}}}`)
	}
	token := strings.TrimSpace(sp.Run("token", "create", "alice", "--role", "editor", "-n", "team-0"))
	alice := func(args ...string) []string { return append(args, "--token", token, "-n", "team-0") }
	orders := appDatabase("orders", "configNamespace: platform")
	seen := sp.RunWithInput(orders, alice("plan", "-f", "-")...) +
		sp.RunWithInput(orders, alice("apply", "-f", "-", "--wait")...)

	for i := 1; i < teams; i++ {
		namespace := fmt.Sprint("team-", i)
		made, err := sp.Client.CreateToken(sp.T.Context(),
			&apiv1.CreateTokenRequest{Token: &apiv1.Token{Role: apiv1.Role_ROLE_EDITOR, Namespaces: []string{namespace}}})
		sp.Must(err)
		team, err := client.New(sp.State.Address, made.GetSecret())
		sp.Must(err)
		_, err = team.Apply(sp.T.Context(), &apiv1.ApplyRequest{Resources: []*apiv1.Resource{{
			ApiVersion: "example.com/v1", Kind: "AppDatabase", Metadata: &apiv1.Metadata{Namespace: namespace, Name: "orders"},
			Spec: `{"configNamespace":"platform"}`,
		}}})
		sp.Must(err)
		sp.Must(team.Close())
	}
	sp.Run("wait", "--for=condition=Ready", "appdatabase", "--all", "-A")
	for i := range teams {
		own := sp.login(fmt.Sprint("team-", i), "orders")
		next := sp.login(fmt.Sprint("team-", (i+1)%teams), "orders")
		sp.Equal("the session", sp.psql(own["url"], "SELECT current_database()"), own["database"])
		sp.Mentions(sp.postgres.Psql(own, next["database"]), "permission denied for database")
	}

	victim := sp.login("team-1", "orders")["database"]
	const viaPlatform = "providerConfigRef: {name: default, namespace: platform}, "
	intruder := e2e.Manifest("postgres.setpoint.dev/v1", "Role", "intruder",
		viaPlatform+"forProvider: {login: true, memberOf: ["+victim+"]}")
	sp.Mentions(sp.RunFailing(intruder, alice("apply", "-f", "-")...), "shared only", "appdatabase.example.com")
	sp.Mentions(sp.RunFailing(intruder, alice("plan", "-f", "-")...), "shared only")
	sp.Mentions(sp.RunFailing("", alice("patch", "role/orders", "-p",
		`{"spec": {"forProvider": {"memberOf": ["`+victim+`"]}}}`)...), "change appdatabase/orders instead")
	sp.Mentions(sp.RunFailing("", alice("discover", "database")...), "not found")
	for _, args := range [][]string{
		{"get", "secret", "default-login", "--reveal"}, {"get", "providerconfig.postgres"}, {"discover", "database"},
	} {
		sp.Mentions(sp.RunFailing("", append(args, "--token", token, "-n", "platform")...),
			"the token alice (editor in team-0) may not")
	}
	sp.Equal("the intruder exists", fmt.Sprint(sp.postgres.HasRole("intruder")), "false")

	for _, args := range [][]string{
		{"get", "secret", "orders", "--reveal", "-o", "yaml"}, {"describe", "role/orders"},
		{"tree", "appdatabase/orders"}, {"history", "role/orders"},
	} {
		seen += sp.Run(alice(args...)...)
	}
	for _, args := range [][]string{
		{"get", "managed", "-o", "yaml"}, {"get", "secrets", "-o", "yaml"}, {"events"}, {"audit"},
	} {
		seen += sp.Run(append(args, "--token", token, "-A")...)
	}
	sp.Mentions(seen, sp.login("team-0", "orders")["password"])
	for _, hidden := range []string{e2e.ManagerPassword, "default-login", "team-1"} {
		if strings.Contains(seen, hidden) {
			sp.T.Errorf("a team was shown %q", hidden)
		}
	}
	for i := range teams {
		_, err := sp.Client.Delete(sp.T.Context(), &apiv1.DeleteRequest{
			Resources: []*apiv1.Deletion{
				{Ref: &apiv1.ResourceRef{Kind: "appdatabase", Namespace: fmt.Sprint("team-", i), Name: "orders"}},
			}, DeleteData: true,
		})
		sp.Must(err)
	}
	sp.Run("wait", "--for=delete", "appdatabase/orders", "-n", "team-1")
	sp.Equal("what is left of "+victim, sp.externalResources(victim), noneExist)
}
