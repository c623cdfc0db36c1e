package e2e

import (
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/setpoint/setpoint/internal/testkit/stack"
)

// replicaBalancer returns an address that hands its connections to each of the backends in turn.
func replicaBalancer(t *testing.T, backends ...string) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var relays sync.WaitGroup
	t.Cleanup(func() { _ = listener.Close(); relays.Wait() })
	relays.Go(func() {
		for turn := 0; ; turn++ {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := new(net.Dialer).DialContext(t.Context(), "tcp", backends[turn%len(backends)])
			if err != nil {
				_ = near.Close()
				continue
			}
			relays.Go(func() { _, _ = io.Copy(near, far); _ = near.Close() })
			relays.Go(func() { _, _ = io.Copy(far, near); _ = far.Close() })
		}
	})
	return listener.Addr().String()
}

func TestFiftyGrantsOnOneDatabaseFromTwoReplicasNeverCollide(t *testing.T) {
	t.Parallel()
	addresses := []string{fmt.Sprint("127.0.0.1:", stack.FreePort()), fmt.Sprint("127.0.0.1:", stack.FreePort())}
	// It is made first so that it ends last, when its connections have been closed.
	balancer := replicaBalancer(t, addresses...)
	server, w := newTarget(t), newWorld(t)
	w.startWorker()
	w.startWorker()
	for _, address := range addresses {
		_, err := w.Serve(t.Context(), []string{"provider", "postgres", "--listen=" + address})
		w.check(err)
	}
	w.check(w.Register(t.Context(), "postgres", balancer))
	server.sql("CREATE DATABASE shop OWNER manager")
	server.sql("DO $$ BEGIN FOR i IN 1..50 LOOP EXECUTE 'CREATE ROLE r' || i; END LOOP; END $$")
	w.apply(server.config("default", managerPassword))

	grants := func(privileges string) (manifests string) {
		for i := 1; i <= 50; i++ {
			manifests += shopGrant(fmt.Sprint("g", i), fmt.Sprintf("role: r%d, objectType: database, privileges: [%s]", i, privileges))
		}
		return manifests
	}
	granted := server.asks(`SELECT privilege_type, count(*) FROM pg_database, aclexplode(datacl) WHERE datname = 'shop' AND grantee NOT IN (0, datdba) GROUP BY 1`)
	w.apply(grants("CONNECT"), "--wait")
	w.equal("the privileges", granted(), "CONNECT|50")
	w.apply(grants("CREATE"), "--wait")
	w.equal("the privileges", granted(), "CREATE|50")
	w.equal("the failures", query(t, w.DatabaseURL, "SELECT key, reason FROM events WHERE reason LIKE 'Cannot%'"), "")
	w.feed(grants("CREATE"), "delete", "-f", "-")
	w.equal("the privileges", granted(), "")

	log, err := os.ReadFile(server.LogFile())
	w.check(err)
	if strings.Contains(string(log), "tuple concurrently") {
		t.Error("two of the provider's writes collided in the server")
	}
}
