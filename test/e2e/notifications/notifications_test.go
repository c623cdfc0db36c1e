package notifications_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/test/e2e"
)

func TestEachEventIsReportedToTheNotifiersThatSelectIt(t *testing.T) {
	t.Parallel()
	sp, server := e2e.StartWithPostgres(t)
	sp.AddProvider("sim")
	startNotifier(sp)
	startNotifier(sp)
	sp.Apply(failing("older") + e2e.Role("app", "forProvider: {connectionLimit: 5}") +
		e2e.Database("orders", "forProvider: {}"))
	sp.AwaitSynced("widget/older", "ReconcileError")
	sp.Run("wait", "role/app", "database/orders", "--for", "condition=Ready")

	all, roles, labelled := newReceiver(sp), newReceiver(sp), newReceiver(sp)
	chat, stuck := newReceiver(sp), newReceiver(sp)
	stuck.answer(0)
	sp.Apply(webhookSecret("all", all.url)+
		notifier("all", "format: cloudevents, signingKey: {$from: secret/all, key: key}, labelSelector: '!quiet'")+
		webhookSecret("roles", roles.url)+notifier("roles", "format: cloudevents, kinds: [role]")+
		webhookSecret("labelled", labelled.url)+notifier("labelled", "format: cloudevents, labelSelector: env=prod")+
		webhookSecret("chat", chat.url)+notifier("chat", "format: slack, events: [Failing]")+
		webhookSecret("stuck", stuck.url)+
		strings.Replace(notifier("stuck", "format: slack"), "name: stuck", "name: stuck, labels: {quiet: x}", 1), "--wait")

	sp.Apply(failing("foreign, namespace: other") + failing("new, labels: {env: prod}") + healthy("older"))
	all.await("Failing new")
	first := all.awaitRequest()
	mac := hmac.New(sha256.New, []byte("s1gning"))
	mac.Write([]byte(first.ID + "." + first.header.Get("Webhook-Timestamp") + "." + first.body))
	sp.Equal("the signature", first.header.Get("Webhook-Signature"), "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	sp.Mentions(first.header.Get("Content-Type"), "application/cloudevents+json")
	sp.Mentions(chat.awaitRequest().Text, "the target is down",
		"<https://console.example/resources/widget.sim.setpoint.dev/default/new|widget/new>")
	stuck.awaitRequest()

	sp.Apply(healthy("new, labels: {env: prod}"))
	server.SQL("ALTER ROLE app CONNECTION LIMIT 1")
	// A drop takes a while, and a pass that met it halfway would rightly report a failure too.
	sp.Run("pause", "database/orders")
	server.SQL("DROP DATABASE orders WITH (FORCE)")
	sp.Run("resume", "database/orders")
	all.await("Failing new", "Recovered new", "DriftRepaired app", "Missing orders")
	roles.await("DriftRepaired app")
	labelled.await("Failing new", "Recovered new")
	sp.Mentions(roles.awaitRequest().body, "corrected drift in", "connectionLimit")
	sp.AwaitStatus("notifier/all", "lastDeliveryTime")
}

func TestAHoldIsReportedWithItsCause(t *testing.T) {
	t.Parallel()
	sp := e2e.StartWithSim(t)
	sp.AddProvider("compose")
	startNotifier(sp)
	hook := newReceiver(sp)
	sp.Apply(e2e.ComposedOf("Farm", "{apiVersion: sim.setpoint.dev/v1, kind: Silo}",
		`{id: it, forEach: {name: "${self.spec.names}"}, template: {apiVersion: sim.setpoint.dev/v1, kind: Silo, `+
			`metadata: {name: "${name}"}, spec: {forProvider: {}}}}`), "--wait")
	sp.Apply(e2e.InstanceOf("Farm", "f", "names: [grain]")+
		webhookSecret("hook", hook.url)+notifier("hook", "format: cloudevents, kinds: [farm]"), "--wait")
	sp.Apply(e2e.InstanceOf("Farm", "f", "names: []"))
	hook.await("AwaitingApproval f")
	sp.Mentions(hook.awaitRequest().body, "grain", "setpoint approve", "https://console.example/approvals")
}

func TestANotificationSurvivesACrashAndAnOutage(t *testing.T) {
	t.Parallel()
	sp := e2e.StartWithSim(t)
	sender, hook := startNotifier(sp), newReceiver(sp)
	sp.Apply(webhookSecret("hook", hook.url)+notifier("hook", "format: cloudevents"), "--wait")

	hook.answer(http.StatusServiceUnavailable)
	sp.Apply(failing("a"))
	sp.Mentions(sp.AwaitSynced("notifier/hook", "DeliveryFailed"), "503")
	sp.AwaitPositive("notifier_oldest_undelivered_seconds")
	sp.AwaitPositive("notifier_deliveries_total", `outcome="failed"`)
	sender.Kill()
	sp.NATS.Stop()
	sp.Must(sp.StartNATS(t.Context(), "empty"))
	sp.Apply(failing("b"))
	hook.answer(http.StatusOK)
	sender = startNotifier(sp)
	hook.await("Failing a", "Failing b")
	sp.Equal("the id of the retry", hook.accepted()[0].ID, hook.all()[0].ID)
	sp.AwaitSynced("notifier/hook", "ReconcileSuccess")
	sp.AwaitMetric(0, "notifier_oldest_undelivered_seconds")

	// A cursor of another epoch expires in the same way as one whose changes have been pruned.
	sp.Must(sender.Stop())
	sp.Apply(healthy("a"), "--wait")
	sp.Apply(failing("c"))
	sp.AwaitSynced("widget/c", "ReconcileError")
	e2e.Query(t, sp.DatabaseURL, `UPDATE consumers SET checkpoint = convert_to(jsonb_set(
		convert_from(checkpoint, 'UTF8')::jsonb, '{cursor}', '"earlier-1"')::text, 'UTF8') RETURNING term`)
	startNotifier(sp)
	hook.await("Failing a", "Failing b", "Recovered a", "Failing c")

	shown := sp.Run("get", "notifier", "-o", "yaml") + sp.Run("events") + sp.DecompressedLog() +
		e2e.Query(t, sp.DatabaseURL, "SELECT convert_from(checkpoint, 'UTF8') FROM consumers")
	for _, p := range sp.Processes {
		shown += string(p.Log())
	}
	sp.Lacks("what is shown and stored", shown, hiddenPath)
	sp.Run("delete", "notifier/hook")
	sp.Eventually("the checkpoints", "0", func() string {
		return e2e.Query(t, sp.DatabaseURL, "SELECT count(*) FROM consumers")
	})
}

func TestAThousandFailuresGiveAHandfulOfMessages(t *testing.T) {
	t.Parallel()
	sp := e2e.StartWithSim(t, "SETPOINT_POLL=1m")
	startNotifier(sp, "SETPOINT_SETTLE_TIME=1s", "SETPOINT_MESSAGE_INTERVAL=10s")
	hook := newReceiver(sp)
	sp.Apply(webhookSecret("hook", hook.url)+notifier("hook", "format: cloudevents"), "--wait")
	var manifests strings.Builder
	for i := range 1000 {
		manifests.WriteString(failing(fmt.Sprint("w", i)))
	}
	sp.Apply(manifests.String())
	sp.Eventually("the reported failures", "1000", func() string {
		count := 0
		for _, event := range hook.accepted() {
			count += event.Data.Count
		}
		return fmt.Sprint(count)
	})
	if got := len(hook.all()); got > 5 {
		t.Errorf("there were %d messages", got)
	}
}

func TestStatusSaysWhyANotifierCannotDeliver(t *testing.T) {
	t.Parallel()
	sp := e2e.StartWithSim(t)
	hook := newReceiver(sp)
	sp.Apply(notifier("hook", "format: cloudevents"))
	sp.AwaitStatus("notifier/hook", "setpoint serve notifier")
	sp.Apply(failing("a"))
	sp.AwaitSynced("widget/a", "ReconcileError")

	sender := startNotifier(sp, "SETPOINT_ALLOWED_HOSTS=")
	sp.Mentions(sp.AwaitSynced("notifier/hook", "DependencyNotFound"), "secret/hook does not exist")
	sp.Apply(webhookSecret("hook", "not a URL"+hiddenPath))
	sp.Lacks("the message", sp.AwaitSynced("notifier/hook", "InvalidWebhook"), hiddenPath)
	sp.Apply(webhookSecret("hook", hook.url))
	sp.Mentions(sp.AwaitSynced("notifier/hook", "HostNotAllowed"), "adding 127.0.0.1 to --allowed-hosts")
	sp.AwaitPositive("notifier_oldest_undelivered_seconds")
	sp.Equal("the requests", fmt.Sprint(len(hook.all())), "0")

	sp.Must(sender.Stop())
	startNotifier(sp)
	hook.await("Failing a")
	sp.Mentions(sp.RunFailing("", "delete", "secret/hook"), "notifier/hook")
	sp.Run("move", "secret/hook", "renamed")
	sp.Apply(failing("b"))
	hook.await("Failing a", "Failing b")
}

func TestInvalidOrForbiddenNotifiersAreRefused(t *testing.T) {
	t.Parallel()
	sp := e2e.StartWithSim(t)
	apply := []string{"apply", "-f", "-"}
	withURL := func(url string) string {
		return e2e.Manifest("setpoint.dev/v1", "Notifier", "n", "format: slack, url: "+url)
	}
	for manifest, words := range map[string]string{
		withURL("'https://hooks.example" + hiddenPath + "'"):                          "must come from a Secret",
		withURL("{$from: secret/s, key: url, namespace: other}"):                      "another namespace",
		withURL("{$join: [{$from: configmap/c, key: a}, {$from: secret/s, key: b}]}"): "only from the keys of Secrets",
		notifier("n", "format: teams"):                                                "cloudevents",
		notifier("n", "format: slack, events: [Recovered]"):                           "only follows a reported problem",
		notifier("n", "format: slack, kinds: [widgit]"):                               "spec.kinds[0]",
		notifier("n", "format: slack, kinds: [provider]"):                             "in no namespace",
		notifier("n", "format: slack, labelSelector: 'a in'"):                         "spec.labelSelector",
	} {
		refusal := sp.RunFailing(manifest, apply...)
		sp.Mentions(refusal, words)
		sp.Lacks("the refusal", refusal, hiddenPath)
	}

	as := func(kinds string) []string {
		token := sp.Run("token", "create", "--role", "editor", "--kind", kinds)
		return append([]string{"--token", strings.TrimSpace(token)}, apply...)
	}
	narrow, widgets := as("notifier,secret,widget"), notifier("n", "format: slack, kinds: [widget]")
	sp.Mentions(sp.RunFailing(widgets, as("notifier,widget")...), "secret/n")
	sp.Mentions(sp.RunFailing(notifier("n", "format: slack"), narrow...), "reports every kind")
	sp.Mentions(sp.RunFailing(notifier("n", "format: slack, kinds: [silo]"), narrow...), "silo.sim.setpoint.dev")
	sp.RunWithInput(widgets+webhookSecret("n", "first"), narrow...)
	sp.Mentions(sp.RunWithInput(widgets, narrow...), "unchanged")
	sp.Mentions(sp.Apply(sp.Run("get", "notifier/n", "-o", "yaml")), "unchanged")

	sp.Apply(notifier("n", "format: slack"))
	sp.Mentions(sp.RunFailing(webhookSecret("n", "second"), narrow...), "the Secret of a Notifier")
	sp.Mentions(sp.RunFailing(widgets, narrow...), "reports every kind")
}

func TestAPolicysWaitOrDenialIsReportedOnce(t *testing.T) {
	t.Parallel()
	sp := e2e.StartWithSim(t)
	startNotifier(sp)
	hook := newReceiver(sp)
	policy := func(message string) string {
		return e2e.Manifest("setpoint.dev/v1", "Policy", "p",
			"match: {kinds: [{apiVersion: sim.setpoint.dev/v1, kind: Silo}]}, budget: {destructiveStepsPerHour: 0}, "+
				`rules: [{action: Deny, when: 'effect.action == "create" && object.metadata.name == "denied"', message: `+
				message+"}]")
	}
	silo := func(name string) string {
		return e2e.Manifest("sim.setpoint.dev/v1", "Silo", name, "deletionPolicy: Delete, forProvider: {}")
	}
	sp.Apply(policy("not so")+silo("waiting")+webhookSecret("hook", hook.url)+notifier("hook", "format: cloudevents"),
		"--wait")
	sp.Run("delete", "silo/waiting", "--delete-data", "--wait=false")
	hook.await("AwaitingApproval waiting")
	sp.Mentions(hook.awaitRequest().body, "policy/p makes it wait", "--override")
	sp.Apply(silo("denied"))
	hook.await("AwaitingApproval waiting", "Failing denied")

	// An edit of the policy ends the hold, and the next pass makes it again.
	sp.Apply(policy("still not"))
	sp.AwaitSynced("silo/waiting", "AwaitingApproval")
	sp.AwaitStatus("silo/denied", "still not")
	sp.Apply(failing("last"))
	hook.await("AwaitingApproval waiting", "Failing denied", "Failing last")
}
