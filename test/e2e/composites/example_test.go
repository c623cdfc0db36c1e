package composites_test

import (
	"os"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/test/e2e"
)

// The servers of the released example have no volumes, so a restart would lose their data.
func TestTheRedisExampleIsRefusedOverClustersOfTheReleasedOne(t *testing.T) {
	t.Parallel()
	sp := e2e.Start(t)
	sp.AddProvider("compose")
	read := func(path string) string {
		text, err := os.ReadFile(path)
		sp.Must(err)
		return string(text)
	}
	released := read("testdata/redis-cluster-0c39de9.yaml")
	example := read("../../../examples/redis-cluster.yaml")
	definition, _, _ := strings.Cut(example, "\n---\n")

	sp.Apply(released)
	before := sp.Get("kinddefinition/redisclusters.example.com").GetSpec()
	sp.Mentions(sp.RunFailing(example, "apply", "-f", "-"), "would restart empty")
	sp.Mentions(sp.RunFailing(definition, "apply", "-f", "-"), "cache", "passwordSecret")
	sp.Equal("the definition", sp.Get("kinddefinition/redisclusters.example.com").GetSpec(), before)

	sp.Run("delete", "rediscluster/cache")
	sp.Apply(example)
	sp.Apply(strings.Replace(example, "replicas: 3", "replicas: 2", 1))
	sp.Mentions(sp.Get("rediscluster/cache").GetSpec(), `"replicas":2`)
}
