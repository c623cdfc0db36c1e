package postgres_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/internal/testkit/stack"
	"github.com/setpoint/setpoint/test/e2e"
)

func TestFiftyGrantsOnOneDatabaseFromTwoReplicasNeverCollide(t *testing.T) {
	t.Parallel()
	addresses := []string{fmt.Sprint("127.0.0.1:", stack.FreePort()), fmt.Sprint("127.0.0.1:", stack.FreePort())}
	// It is created first so that it stops last, after its connections have been closed.
	balancer := e2e.ReplicaBalancer(t, addresses...)
	server := e2e.NewPostgres(t)
	sp := e2e.Start(t)
	sp.AddWorker()
	sp.AddWorker()
	for _, address := range addresses {
		_, err := sp.Serve(t.Context(), []string{"provider", "postgres", "--listen=" + address})
		sp.Must(err)
	}
	sp.Must(sp.Register(t.Context(), "postgres", balancer))
	server.SQL("CREATE DATABASE shop OWNER manager")
	server.SQL("DO $$ BEGIN FOR i IN 1..50 LOOP EXECUTE 'CREATE ROLE r' || i; END LOOP; END $$")
	sp.Apply(server.Config("default", e2e.ManagerPassword))

	grants := func(privileges string) (manifests string) {
		for i := 1; i <= 50; i++ {
			manifests += shopGrant(fmt.Sprint("g", i),
				fmt.Sprintf("role: r%d, objectType: database, privileges: [%s]", i, privileges))
		}
		return manifests
	}
	granted := server.Asking(`SELECT privilege_type, count(*) FROM pg_database, aclexplode(datacl)
		WHERE datname = 'shop' AND grantee NOT IN (0, datdba) GROUP BY 1`)
	sp.Apply(grants("CONNECT"), "--wait")
	sp.Equal("the privileges", granted(), "CONNECT|50")
	sp.Apply(grants("CREATE"), "--wait")
	sp.Equal("the privileges", granted(), "CREATE|50")
	sp.Equal("the failures",
		e2e.Query(t, sp.DatabaseURL, "SELECT key, reason FROM events WHERE reason LIKE 'Cannot%'"), "")
	sp.RunWithInput(grants("CREATE"), "delete", "-f", "-")
	sp.Equal("the privileges", granted(), "")

	log, err := os.ReadFile(server.LogFile())
	sp.Must(err)
	if strings.Contains(string(log), "tuple concurrently") {
		t.Error("two of the provider's writes collided in the server")
	}
}
