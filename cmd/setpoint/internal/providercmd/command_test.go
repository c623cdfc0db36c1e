package providercmd

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/cli"
	"github.com/setpoint/setpoint/cmd/setpoint/internal/input"
	"github.com/setpoint/setpoint/libs/provider"
	"github.com/setpoint/setpoint/libs/provider/providertest"
	"github.com/setpoint/setpoint/services/providers/sim"
)

const (
	secret = "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {old: old-password}, " +
		"data: {new: bmV3LXBhc3N3b3Jk}}\n"
	config = "{apiVersion: sim.setpoint.dev/v1, kind: ProviderConfig, metadata: {name: spare}, spec: {target: spare, " +
		"rateLimit: {perSecond: 1}}}\n"
)

func widget(name, spec string) string {
	return "{apiVersion: sim.setpoint.dev/v1, kind: Widget, metadata: {name: " + name + "}, spec: {" + spec + "}}\n"
}

func yaml(documents ...string) string { return "---\n" + strings.Join(documents, "---\n") }

// serveSim starts a sim provider, points the command's variables at it, and returns the path of its journal.
func serveSim(t *testing.T) string {
	journal := filepath.Join(t.TempDir(), "journal")
	p, err := sim.New(sim.Options{Journal: journal})
	if err != nil {
		t.Fatal(err)
	}
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	served := make(chan error, 1)
	go func() { served <- provider.Serve(t.Context(), listener, p, provider.ServeOptions{Token: "the-token"}) }()
	t.Cleanup(func() {
		if err := <-served; err != nil {
			t.Error(err)
		}
	})
	t.Setenv("SETPOINT_ADDRESS", listener.Addr().String())
	t.Setenv("SETPOINT_PROVIDER_TOKEN", "the-token")
	return journal
}

func expectRun(t *testing.T, stdin, args string, code int, words ...string) string {
	t.Helper()
	var out strings.Builder
	root := cli.NewRoot()
	root.AddCommand(NewCommand())
	root.SetArgs(strings.Fields("provider " + args))
	root.SetIn(strings.NewReader(stdin))
	root.SetOut(&out)
	root.SetErr(&out)
	got := cli.Execute(t.Context(), root)
	for _, want := range words {
		if got != code || !strings.Contains(out.String(), want) {
			t.Errorf("got exit %d, want %d and %q in:\n%s", got, code, want, &out)
		}
	}
	return out.String()
}

func TestACorrectProviderPassesAndNothingIsLeft(t *testing.T) {
	journal := serveSim(t)
	expectRun(t, yaml(secret, config,
		widget("second", "providerConfigRef: {name: spare}, forProvider: {data: {beside: {$from: widget/first, "+
			"path: status.atProvider.name}, "+
			"built: {$join: [of-, {$json: [1]}, {$from: widget/first, path: status.atProvider.name}]}}}"),
		widget("first",
			"providerConfigRef: {name: spare}, forProvider: {data: {size: 1}, password: {$from: secret/s, key: old}}"),
		widget("first",
			"providerConfigRef: {name: spare}, forProvider: {data: {size: 2}, password: {$from: secret/s, key: new}}"),
	), "test -f -", 0,
		"ok    provider describes itself\n", "ok    widget/first has no difference after update\n",
		"skip  widget/second has no difference after update: ", "ok    widget/second is cleaned up\n", " checks passed, ")

	raw, err := os.ReadFile(journal)
	count := func(text string) int { return strings.Count(string(raw), text) }
	if err != nil || count(`"op":"create"`) != count(`"op":"delete"`) || count(`"beside":"sptest`) == 0 ||
		count(`"built":"of-[1]sptest`) == 0 || count(`"target":"spare","name":"sptest`) != count("\n") {
		t.Errorf("the journal has %v:\n%s", err, raw)
	}
}

func TestAFailureExitsOneAndShowsNoSecret(t *testing.T) {
	serveSim(t)
	out := expectRun(t, yaml(secret, widget("w",
		"forProvider: {fail: {on: create, class: terminal, message: {$from: secret/s, key: old}}}")), "test -f -", 1,
		"FAIL  widget/w exists after create: create: [redacted]\n", "ok    widget/w is cleaned up\n", "error: 1 of ")
	if strings.Contains(out, "old-password") {
		t.Errorf("a secret is shown in:\n%s", out)
	}
}

func TestWhatCannotBeRunIsRefusedBeforeAnyWrite(t *testing.T) {
	journal := serveSim(t)
	plain := widget("w", "")
	for _, c := range []struct{ stdin, args, words string }{
		{"", "tset -f -", "one command, test"},
		{"", "test", "-f FILE"},
		{plain, "test -f - --timeout 0s", "--timeout"},
		{plain, "test -f - --provider-token wrong", "Unauthenticated"},
		{plain, "test -f - --keep-name widget/other", "widget/other is not in the files"},
		{secret, "test -f -", "no managed resource"},
		{yaml(plain, plain, plain), "test -f -", ":6: widget/w: is given three times"},
		{yaml(secret, secret, plain), "test -f -", "secret/s: is given twice"},
		{yaml(plain, widget("w, namespace: other", "")), "test -f -", "rename one"},
		{yaml(config, plain), "test -f -", `none is called "default"`},
		{yaml(config, widget("a", "providerConfigRef: {name: spare}"), plain), "test -f -", "one run has one target"},
		{widget("w", "providerConfigRef: {name: spare}"), "test -f -", "providerconfig/spare is not in the files"},
		{widget("w", "providerConfigRef: spare"), "test -f -", "must be like"},
		{widget("w", "providerConfigRf: {name: spare}"), "test -f -", "did you mean providerConfigRef"},
		{widget("w", "dependsOn: [widget/other]"), "test -f -", "widget/other is not in the files"},
		{yaml(secret, widget("w", "forProvider: {password: {$from: secret/s, key: none}}")),
			"test -f -", `has no key "none"`},
		{widget("w", "forProvider: {password: {$from: secret/s, key: old}}"), "test -f -", "secret/s is not in the files"},
		{widget("w", "forProvider: {colour: red}"), "test -f -",
			"FAIL  widget/w has what it needs: forProvider does not fit its schema"},
		{strings.Replace(plain, "Widget", "Sprocket", 1), "test -f -", "sim.setpoint.dev/v1 Widget"},
	} {
		expectRun(t, c.stdin, c.args, 1, c.words)
	}
	t.Setenv("SETPOINT_PROVIDER_TOKEN", "")
	expectRun(t, plain, "test -f -", 1, "--provider-token or SETPOINT_PROVIDER_TOKEN")
	t.Setenv("SETPOINT_ADDRESS", "")
	expectRun(t, plain, "test -f -", 1, "--address or SETPOINT_ADDRESS")
	if raw, _ := os.ReadFile(journal); len(raw) > 0 {
		t.Errorf("the journal has:\n%s", raw)
	}
}

func TestOnlyANameThatIsAskedForIsKept(t *testing.T) {
	documents, err := input.Read([]string{"-"}, input.Options{Stdin: strings.NewReader(yaml(secret,
		widget("a, annotations: {setpoint.dev/external-name: production}",
			"forProvider: {password: {$from: secret/s, key: new}}"),
		widget("b, annotations: {crossplane.io/external-name: pg_trgm}",
			"dependsOn: [Widget.sim.setpoint.dev/a, secret/s], forProvider: {}"),
		widget("c", "forProvider: {}"),
	))})
	if err != nil {
		t.Fatal(err)
	}
	suite, _, err := suiteOf(documents, []string{"widget/b", "widget/c"})
	const v1 = "sim.setpoint.dev/v1"
	if diff := cmp.Diff([]providertest.Case{
		{APIVersion: v1, Kind: "Widget", Name: "a", ForProvider: `{"password":"new-password"}`},
		{
			APIVersion: v1, Kind: "Widget", Name: "b", ForProvider: "{}",
			DependsOn: []string{"widget/a"}, ExternalName: "pg_trgm",
		},
		{APIVersion: v1, Kind: "Widget", Name: "c", ForProvider: "{}", ExternalName: "c"},
	}, suite.Cases); err != nil || diff != "" {
		t.Error(err, diff)
	}
}
