package inputs_test

import (
	"testing"

	"github.com/setpoint/setpoint/services/state/internal/rules/inputs"
	"github.com/setpoint/setpoint/services/state/internal/statetest"
)

func withKeys(t *testing.T) *statetest.Store {
	return statetest.New(t, statetest.Secret("secret/s", "hunter2"), statetest.Resource("configmap/empty", ""),
		statetest.Resource("configmap/c", `{"data":{"a.b":"1","blank":""},"binaryData":{"raw":"/w=="}}`))
}

func TestValuesOfConfigMapsAndWholeSecrets(t *testing.T) {
	for _, c := range []struct{ given, forProvider, waiting, problem string }{
		{`"note":{"$from":"configmap/c","key":"a.b"}`, `{"note":"1"}`, "", ""},
		{`"note":{"$from":"configmap/c","key":"blank"}`, `{"note":""}`, "", ""},
		{`"note":{"$from":"configmap/c","key":"other"}`, `{}`, `configmap/c to have the key "other"`, ""},
		{`"note":{"$from":"configmap/c","key":"raw"}`, `{}`, "", "is in binaryData"},
		{`"tags":{"$from":"configmap/c"}`, `{"tags":{"a.b":"1","blank":""}}`, "", ""},
		{`"tags":{"$from":"configmap/empty"}`, `{"tags":{}}`, "", ""},
		{`"logins":{"$from":"secret/s"}`, `{"logins":{"password":"hunter2"}}`, "", ""},
		{`"password":{"$json":{"$from":"secret/s"}}`, `{"password":"{\"password\":\"hunter2\"}"}`, "", ""},
	} {
		t.Run(c.given, func(t *testing.T) {
			s := withKeys(t)
			s.MustApply(statetest.Managed("role/r", c.given))
			m := inputs.New(s, s.Keys, nil).Managed(s.Record("role/r"))
			statetest.Equal(t, "forProvider", m.GetForProvider(), c.forProvider)
			statetest.Expect(t, m.GetWaiting(), c.waiting)
			statetest.Expect(t, m.GetProblem(), c.problem)
		})
	}
}

func TestReferencesToKeysThatAreRefused(t *testing.T) {
	for given, problem := range map[string]string{
		`"tags":{"$from":"secret/s"}`:                       "is not a sensitive field",
		`"note":{"$json":{"$from":"secret/s"}}`:             "is not a sensitive field",
		`"password":{"$from":"secret/s"}`:                   "is not a map of strings",
		`"note":{"$from":"configmap/c"}`:                    "is not a map of strings",
		`"logins":{"$from":"configmap/c"}`:                  "must come from a Secret",
		`"password":{"$from":"configmap/c","key":"k"}`:      "must come from a Secret",
		`"logins":{"$from":"secret/s","key":""}`:            "cannot be empty",
		`"note":{"$join":[{"$from":"configmap/c"}]}`:        "needs a path or a key",
		`"note":{"$from":"configmap/c","path":"spec.data"}`: "takes a key, not a path",
		`"tags":{"$from":"configmap/c","namespace":"team"}`: "cannot be read from another namespace",
	} {
		t.Run(given, func(t *testing.T) {
			statetest.ExpectError(t, withKeys(t).Apply(statetest.Managed("role/r", given)), problem)
		})
	}
}

func TestEveryChangeOfAWholeSecretRotatesItsPath(t *testing.T) {
	s := withKeys(t)
	s.MustApply(statetest.Managed("role/r", `"logins":{"$from":"secret/s"}`))
	previous := ""
	for i, values := range []map[string]string{{"a": "1"}, {"a": "2"}, {"a": "2", "b": "3"}, {"a": "2"}} {
		s.Converge("role/r")
		secret := statetest.Resource("secret/s", "")
		secret.StringData = values
		s.MustApply(secret)
		m := inputs.New(s, s.Keys, nil).Managed(s.Record("role/r"))
		statetest.Equal(t, "generation", m.GetGeneration(), int64(i+2))
		statetest.Equal(t, "values to mask", len(m.GetSecretValues()), len(values))
		statetest.Equal(t, "the version is new", m.GetInputVersions()["logins"] != previous, true)
		previous = m.GetInputVersions()["logins"]
	}
}
