package workloads_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/test/e2e"
)

// fleet is one subtest's share of an installation with nodes. Its name is that of its workload, and the value of the
// label app on its Pods.
type fleet struct {
	*e2e.Setpoint
	name string
	// since is the cursor at which the test began.
	since string
}

func newFleet(t *testing.T, shared *e2e.Setpoint, name string) fleet {
	sp := &e2e.Setpoint{Stack: shared.Stack, T: t, Workers: shared.Workers}
	return fleet{sp, name, sp.Revision()}
}

// manifest returns a workload of apps/v1. spec has further fields, each with a comma after it.
func (f fleet) manifest(kind, spec, container string) string {
	return fmt.Sprintf(`
apiVersion: apps/v1
kind: %s
metadata: {name: %[2]s}
spec: {%s selector: {matchLabels: {app: %[2]s}},
    template: {metadata: {labels: {app: %[2]s}}, spec: {containers: [{name: main, %[4]s}]}}}
`, kind, f.name, spec, container)
}

// pids returns, from the process table, the processes that run a command line in a folder below dir.
func (f fleet) pids(dir, commandLine string) (pids []int) {
	dir, err := filepath.EvalSymlinks(dir)
	f.Must(err)
	entries, err := os.ReadDir("/proc")
	f.Must(err)
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// One that has ended meanwhile reads as empty.
		cwd, _ := os.Readlink("/proc/" + entry.Name() + "/cwd")
		if !strings.HasPrefix(cwd, dir+"/") {
			continue
		}
		if args, _ := os.ReadFile("/proc/" + entry.Name() + "/cmdline"); string(args) == strings.ReplaceAll(commandLine+" ",
			" ", "\x00") {
			pids = append(pids, pid)
		}
	}
	return pids
}

// awaitProcesses waits until exactly count processes below dir run the command line, and none of them is listed in
// gone.
func (f fleet) awaitProcesses(dir, commandLine string, count int, gone ...int) (pids []int) {
	f.T.Helper()
	f.Eventually("the processes "+commandLine, fmt.Sprint(count, " without the old"), func() string {
		pids = f.pids(dir, commandLine)
		if slices.ContainsFunc(pids, func(pid int) bool { return slices.Contains(gone, pid) }) {
			return fmt.Sprint(pids)
		}
		return fmt.Sprint(len(pids), " without the old")
	})
	return pids
}

func (f fleet) list(kind string) []string {
	f.T.Helper()
	return strings.Fields(f.Run("get", kind, "-l", "app="+f.name, "-o", "name"))
}

func (f fleet) field(name, path string) string {
	f.T.Helper()
	return strings.TrimSpace(f.Run("get", name, "-o", "jsonpath={."+path+"}"))
}

func (f fleet) awaitReady(name string) {
	f.T.Helper()
	f.Run("wait", "--for=condition=Ready", name, "--timeout", e2e.Patience.String())
}

// awaitCondition waits until a condition's status, reason and message mention all the words.
func (f fleet) awaitCondition(name, condition string, words ...string) {
	f.T.Helper()
	f.AwaitResource(name, fmt.Sprintf("a condition %s that mentions %q", condition, words), func(r *apiv1.Resource) bool {
		c := client.ConditionOf(r, condition)
		return e2e.ContainsAll(c.Status+" "+c.Reason+" "+c.Message, words...)
	})
}

// remove deletes a workload, which must leave nothing once the command returns.
func (f fleet) remove(name, commandLine string) {
	f.T.Helper()
	f.Run("delete", name)
	f.Equal("what is left", fmt.Sprint(f.list("replicasets"), f.list("pods"), f.pids(f.Dir, commandLine)), "[] [] []")
}

// podCounts has the numbers of a workload's Pods at one revision.
type podCounts struct {
	// all includes those that are being deleted, and live does not.
	all, live, ready int
	// replicas is the sum of its ReplicaSets' specs.
	replicas int
}

// replay calls visit after each change to one of its Pods since the test began.
func (f fleet) replay(visit func(*apiv1.Change, podCounts)) {
	present := map[string]*apiv1.Resource{}
	for _, change := range f.History(f.since) {
		r := change.GetResource()
		if r.GetMetadata().GetLabels()["app"] != f.name {
			continue
		}
		present[r.GetMetadata().GetUid()] = r
		if change.GetType() == apiv1.ChangeType_CHANGE_TYPE_DELETED {
			delete(present, r.GetMetadata().GetUid())
		}
		if r.GetKind() != "Pod" {
			continue
		}
		var c podCounts
		for _, r := range present {
			if r.GetKind() != "Pod" {
				var spec struct{ Replicas int }
				f.Must(json.Unmarshal([]byte(r.GetSpec()), &spec))
				c.replicas += spec.Replicas
				continue
			}
			c.all++
			if r.GetMetadata().GetDeletionTimestamp() == nil {
				c.live++
			}
			if client.ConditionOf(r, "Ready").Status == "True" {
				c.ready++
			}
		}
		visit(change, c)
	}
}

// scratch returns the path of a file for its processes to write, and a way to read its words.
func (f fleet) scratch() (path string, read func() string) {
	path = filepath.Join(f.Dir, f.name+".txt")
	return path, func() string {
		text, _ := os.ReadFile(path) // Nothing has been written yet.
		return strings.Join(strings.Fields(string(text)), " ")
	}
}
