package binding_test

import (
	"testing"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	"github.com/setpoint/setpoint/services/state/internal/kinds/managed"
	"github.com/setpoint/setpoint/services/state/internal/rules"
	"github.com/setpoint/setpoint/services/state/internal/rules/binding"
	"github.com/setpoint/setpoint/services/state/internal/statetest"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

func TestOtherOwner(t *testing.T) {
	ledger := func(target string, parts ...string) *workerv1.Ledger {
		return &workerv1.Ledger{Target: target, Identity: "x", Parts: parts}
	}
	for _, c := range []struct {
		name          string
		owned, wanted *workerv1.Ledger
		want          string
	}{
		{"the same external resource clashes", ledger("one"), ledger("one"), "role/owner"},
		{"a namesake on another target does not", ledger("one"), ledger("two"), ""},
		{"different parts do not", ledger("one", "a"), ledger("one", "b"), ""},
		{"a common part clashes", ledger("one", "a", "b"), ledger("one", "b", "c"), "role/owner"},
		{"a part clashes with an owner of all parts", ledger("one", "*"), ledger("one", "a"), "role/owner"},
		{"all parts clash with an owner of one", ledger("one", "a"), ledger("one", "*"), "role/owner"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := statetest.New(t, statetest.Managed("role/owner", ""))
			owner := s.Record("role/owner")
			managed.Bind(s.Writer, owner, c.owned)
			statetest.Equal(t, "the other owner",
				statetest.Names(binding.OtherOwner(s, owner.KindName(), "new", c.wanted)), c.want)
			statetest.Equal(t, "a clash with itself",
				statetest.Names(binding.OtherOwner(s, owner.KindName(), owner.UID(), c.wanted)), "")
		})
	}
}

func TestExternalName(t *testing.T) {
	named := func(name string) *apiv1.Resource {
		return statetest.Annotated(statetest.Managed(name, ""), manifest.ExternalName, "legacy")
	}
	s := statetest.New(t, statetest.Managed("role/plain", ""), statetest.Managed("role/old", ""),
		named("role/named"), named("role/bound"),
		statetest.Resource("app/a", `{}`))
	s.Sync("app/a", named("role/child"))
	s.Converge("role/bound")
	move := write.Move{
		Writer: s.Writer, Live: s.Record("role/old"), To: statetest.Key("role/moved"), Origin: admission.Requested,
	}
	statetest.Must(t, move.Finish(move.Renamed()))
	for _, c := range []struct {
		name, resource, want string
		adopts               bool
	}{
		{"defaults to the resource's name", "role/plain", "plain", false},
		{"survives a move", "role/moved", "old", false},
		{"asks to adopt when a user sets it", "role/named", "legacy", true},
		{"no longer asks once the resource is bound", "role/bound", "legacy", false},
		{"never asks when a parent sets it", "role/child", "legacy", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := s.Record(c.resource)
			statetest.Equal(t, "the external name", binding.ExternalName(s.KindOf(r), r), c.want)
			statetest.Equal(t, "it asks to adopt", binding.NamedToAdopt(s, r), c.adopts)
		})
	}
}

// withSchemas answers the one query that an in-memory transaction cannot.
type withSchemas struct{ rules.Reader }

func (withSchemas) KindsInUse() []string { return []string{"schema.example.com"} }

func TestInside(t *testing.T) {
	for _, c := range []struct{ name, database, target, location, want string }{
		{"finds a schema by its reference", `{"$from":"database/shop","path":"metadata.name"}`, "server", "", "schema/s"},
		{"finds a schema by the plain name", `"shop"`, "server", `{"database":"shop"}`, "schema/s"},
		{"ignores another database", `"other"`, "server", `{"database":"other"}`, ""},
		{"ignores a namesake on another server", `"shop"`, "other", `{"database":"shop"}`, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := statetest.New(t, statetest.Managed("database/shop", ""),
				statetest.Managed("schema/s", `"database":`+c.database))
			s.Converge("database/shop", "schema/s")
			s.Change("schema/s", func(next *store.Record) {
				next.Ledger.Target = c.target
				next.Ledger.Location = c.location
			})
			inside, err := binding.Inside(withSchemas{s}, s.Record("database/shop"))
			statetest.Must(t, err)
			statetest.Equal(t, "the contents", statetest.Names(inside...), c.want)
		})
	}
}

func TestAnOwnerInAnotherNamespaceIsNotNamed(t *testing.T) {
	s := statetest.New(t, statetest.Managed("role/mine", ""), statetest.Managed("role/theirs@team", ""))
	name := binding.OtherOwnerName(s.Record("role/mine"), s.Record("role/theirs@team"))
	statetest.Equal(t, "the name", name, "a resource of another namespace")
}
