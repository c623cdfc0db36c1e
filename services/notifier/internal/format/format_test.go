package format

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/setpoint/setpoint/services/notifier/internal/digest"
)

func body(t *testing.T, format string, count int, message string) string {
	source := Source{
		Namespace: "pay", Name: "on-call", Format: format, ConsoleURL: "https://console.example/",
		Secrets: []string{"s3cret"},
	}
	at := time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC)
	encoded, _, err := source.Body(digest.Message{
		ID: "id-1", Event: digest.Failing, Time: at, Count: count,
		Resources: []digest.Resource{{Kind: "pod", Name: "a", UID: "u", Reason: "Error", Message: message, Time: at}},
	})
	if err != nil {
		t.Fatal(err)
	}
	return string(encoded)
}

func TestUsersTextStaysTextInSlack(t *testing.T) {
	var got slackMessage
	text := "` <!channel> @here\n<https://evil.example|click> & s3cret"
	if err := json.Unmarshal([]byte(body(t, "slack", 3, text)), &got); err != nil {
		t.Fatal(err)
	}
	want := slackMessage{Parse: "none", Text: "*Failing*: 3 resources in namespace pay\n" +
		"• <https://console.example/resources/pod.core/pay/a|pod/a> " +
		"`Error: ' &lt;!channel&gt; @\u200bhere &lt;https:\u200b//evil.example|click&gt; &amp; [redacted]`\n" +
		"<https://console.example/resources?health=failing&amp;namespace=pay|and 2 more>"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestLongSlackMessageNamesFewerResources(t *testing.T) {
	wordy := digest.Resource{Kind: "pod", Name: "a", Message: strings.Repeat("x", 600)}
	text := Source{Namespace: "pay", ConsoleURL: "https://console.example"}.slackText(digest.Message{
		Event: digest.Failing, Count: 12, Resources: slices.Repeat([]digest.Resource{wordy}, 10),
	})
	if len(text) > 4000 || strings.Count(text, "pod/a") != 5 || !strings.Contains(text, "and 7 more") {
		t.Errorf("got %d bytes:\n%s", len(text), text)
	}
}

func TestCloudEvent(t *testing.T) {
	const want = `{"specversion":"1.0","id":"id-1","source":"/namespaces/pay/notifiers/on-call",` +
		`"type":"dev.setpoint.resource.Failing","subject":"pod/a","time":"2027-01-02T03:04:05Z",` +
		`"datacontenttype":"application/json","data":{"event":"Failing","namespace":"pay","count":1,"resources":[` +
		`{"kind":"pod","name":"a","uid":"u","reason":"Error","message":"bad [redacted]","time":"2027-01-02T03:04:05Z",` +
		`"link":"https://console.example/resources/pod.core/pay/a"}],` +
		`"link":"https://console.example/resources?health=failing\u0026namespace=pay"}}`
	if diff := cmp.Diff(want, body(t, "cloudevents", 1, "bad s3cret")); diff != "" {
		t.Error(diff)
	}
}
