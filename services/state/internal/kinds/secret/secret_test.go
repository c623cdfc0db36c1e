package secret_test

import (
	"testing"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/statetest"
)

func secret(spec string, pairs ...string) *apiv1.Resource {
	r := statetest.Resource("secret/s", spec)
	r.StringData = map[string]string{}
	for i := 0; i < len(pairs); i += 2 {
		r.StringData[pairs[i]] = pairs[i+1]
	}
	return r
}

func typed(name string, pairs ...string) *apiv1.Resource {
	return secret(`{"type":"`+name+`"}`, pairs...)
}

func TestATypeRequiresItsKeys(t *testing.T) {
	for _, c := range []struct {
		given   *apiv1.Resource
		problem string
	}{
		{typed("kubernetes.io/tls", "tls.crt", "", "tls.key", ""), ""},
		{typed("kubernetes.io/tls", "tls.crt", "c"), "tls.key"},
		{typed("kubernetes.io/basic-auth", "password", "p"), ""},
		{typed("kubernetes.io/basic-auth", "user", "u"), "username or password"},
		{typed("kubernetes.io/ssh-auth", "ssh-privatekey", ""), "ssh-privatekey"},
		{typed("kubernetes.io/dockerconfigjson", ".dockerconfigjson", `{"auths":{}}`), ""},
		{typed("kubernetes.io/dockerconfigjson", ".dockerconfigjson", "{"), "JSON object"},
		{typed("kubernetes.io/dockercfg"), ".dockercfg"},
		{typed("example.com/licence"), ""},
		{secret(`{"k":"a value in the spec"}`), "k: unknown field"},
		{typed("kubernetes.io/service-account-token"), "service-account-token is not supported"},
	} {
		t.Run(c.given.GetSpec(), func(t *testing.T) {
			statetest.ExpectError(t, statetest.New(t).Apply(c.given), c.problem)
		})
	}
}

func TestEditsOfTheTypeAndOfAnImmutableSecret(t *testing.T) {
	const fixed, login = `{"immutable":true}`, "kubernetes.io/basic-auth"
	for _, c := range []struct {
		name          string
		first, second *apiv1.Resource
		problem, spec string
	}{
		{"Opaque is the same as no type", secret("", "k", "v"), typed("Opaque", "k", "v"), "", ""},
		{"an export has no values", typed(login, "password", "p"), typed(login), "", `{"type":"` + login + `"}`},
		{"a type stays if it is left out", typed("a/b", "k", "1"), secret("", "k", "2"), "", `{"type":"a/b"}`},
		{"a type cannot change", typed("a/b"), typed("Opaque"), "cannot change from a/b", ""},
		{"a required key cannot go", typed(login, "password", "p"), typed(login, "k", "v"), "needs the key", ""},
		{"it may become immutable with its last edit", secret("", "k", "1"), secret(fixed, "k", "2"), "", fixed},
		{"the same values are accepted", secret(fixed, "k", "1"), secret(fixed, "k", "1"), "", fixed},
		{"other values are not", secret(fixed, "k", "1"), secret(fixed, "k", "2"), "cannot be changed", ""},
		{"it stays immutable", secret(fixed), secret(`{"immutable":false}`), "cannot be changed", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := statetest.New(t, c.first)
			statetest.ExpectError(t, s.Apply(c.second), c.problem)
			if c.problem == "" {
				statetest.Equal(t, "spec", s.Record("secret/s").Declared(), c.spec)
			}
		})
	}
}

func TestNoValueIsGeneratedInAnImmutableSecret(t *testing.T) {
	login := statetest.Managed("login/l", `"autoGeneratePassword":true,"passwordSecretRef":{"name":"s","key":"new"}`)
	statetest.ExpectError(t, statetest.New(t, secret("", "k", "v")).Apply(login), "")
	statetest.ExpectError(t, statetest.New(t, secret(`{"immutable":true}`, "k", "v")).Apply(login), "is immutable")
}
