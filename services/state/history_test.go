package state_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

func (p *controlPlane) generations(r *apiv1.Resource) []*apiv1.Generation {
	p.t.Helper()
	response, err := p.api.ListHistory(p.ctx, &apiv1.ListHistoryRequest{Ref: manifest.Ref(r)})
	check(p.t, err)
	return response.GetGenerations()
}

func TestHistoryIsBoundedAndDeletedWithItsResource(t *testing.T) {
	p := newControlPlane(t)
	var r *apiv1.Resource
	for size := 1; size <= 53; size++ {
		r = p.put(widget("a", fmt.Sprintf(`{"size":%d}`, size)))
	}
	all := p.generations(r)
	equal(t, "the number of generations", len(all), 50)
	equal(t, "the first generation", all[0].GetGeneration(), 4)
	equal(t, "the last generation", all[len(all)-1].GetGeneration(), 53)
	equal(t, "the last change", all[49].GetChanges(),
		[]*apiv1.FieldChange{{Path: "spec.forProvider.size", Before: "52", After: "53"}})
	_, err := p.api.Rollback(p.ctx, &apiv1.RollbackRequest{Ref: manifest.Ref(r), Generation: 3})
	refused(t, err, "INVALID", "from 4 to 53")

	equal(t, "outcome", p.delete(r), deleted)
	var rows int
	check(t, p.database().QueryRow(p.ctx, "SELECT count(*) FROM history").Scan(&rows))
	equal(t, "the rows left", rows, 0)
}

func TestHistoryNamesASecretsKeysAndNoValue(t *testing.T) {
	p := newControlPlane(t)
	s := secret("login", map[string]string{"password": "first-value", "user": "u"})
	s.Metadata.Annotations = map[string]string{
		"kubectl.kubernetes.io/last-applied-configuration": `{"password":"first-value"}`,
	}
	stored := p.put(s)
	user := p.makeReady(widget("a", `{"password":{"$from":"secret/login","key":"password"}}`))
	p.put(secret("login", map[string]string{"password": "second-value", "user": "u"}))

	equal(t, "the change", p.generations(s)[1].GetChanges(),
		[]*apiv1.FieldChange{{Path: "stringData.password", Sensitive: true}})
	equal(t, "the cause for its user", p.generations(user)[1].GetCause(), "a new value in secret/login")
	if text := fmt.Sprint(stored, p.generations(s), p.generations(user)); strings.Contains(text, "-value") {
		t.Errorf("a value shows in %s", text)
	}
}
