//go:build compose || k8s

package deploy

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// notifierHost is the only host that the tests allow the notifier service to call.
const notifierHost = "127.0.0.1"

// checkHTTPAndNotifier applies a Notifier through the HTTP API at HOST:PORT, and waits until the notifier service has
// accepted its webhook. It selects nothing that can fail, so no message is sent.
func (in *installation) checkHTTPAndNotifier(t *testing.T, client *http.Client, address, token string) {
	t.Helper()
	const resources = `{"resources": [
		{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "hook"},
			"stringData": {"url": "https://` + notifierHost + `/hook"}},
		{"apiVersion": "setpoint.dev/v1", "kind": "Notifier", "metadata": {"name": "hook"},
			"spec": {"url": {"$from": "secret/hook", "key": "url"}, "format": "slack", "kinds": ["configmap"]}}]}`
	if _, err := post(t, client, "http://"+address+"/v1/apply", token, resources); err == nil {
		t.Error("the HTTP API answers without TLS")
	}
	apply := "https://" + address + "/v1/apply"
	if _, err := post(t, client, apply, "", resources); !strings.Contains(fmt.Sprint(err), "401") {
		t.Errorf("a request without a token got %v", err)
	}
	answer, err := post(t, client, apply, token, resources)
	check(t, err)
	if !strings.Contains(answer, "CREATED") {
		t.Errorf("the answer is %s", answer)
	}
	in.script(t, "setpoint wait notifier/hook --for=condition=Ready --timeout "+patience.String()+
		" && setpoint delete notifier/hook && setpoint delete secret/hook")
}

func post(t *testing.T, client *http.Client, url, token, body string) (answer string, err error) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(token))
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	return readAnswer(response)
}
