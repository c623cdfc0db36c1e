package providers_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/setpoint/setpoint/internal/devstack/localpg"
)

func TestTheGoExampleConformsAndConverges(t *testing.T) {
	term := newTerminal(t, "provider")
	expectLines(t, term.follow(goSection),
		"ok    file/greeting has no difference after update",
		"file.files.example.com/greeting created", "Hello from Setpoint.")
	term.prints("ls -A /tmp/setpoint-files", "greeting.txt\n")

	// The manifests now name an external resource that exists.
	const again = "bin/setpoint provider test --address 127.0.0.1:7410 -f examples/provider/file.yaml -f " +
		"examples/provider/update.yaml"
	term.run(again)
	term.fails(again+" --keep-name file/greeting", "it is left alone")
	term.prints("cat /tmp/setpoint-files/*", "Hello from Setpoint.\n")

	// The reader of its output is gone before the first line.
	term.run(again + " | true")
	term.prints("ls -A /tmp/setpoint-files", "greeting.txt\n")
}

func TestTheTeamExampleMakesARoleForEachMember(t *testing.T) {
	term := newTerminal(t, "team")
	term.follow(teamSection)
	programs, err := localpg.Find(t.Context(), localpg.Config{Offline: true})
	check(t, err)
	// Its path must not be taken for one of the page's.
	check(t, os.Symlink(filepath.Join(programs, "psql"), filepath.Join(term.dir, "psql")))
	const roles = `/tmp/psql "$PLAYGROUND_POSTGRES_URL" -Atc ` +
		`"SELECT rolname, rolconnlimit FROM pg_roles WHERE rolname LIKE 'payments-%' ORDER BY 1"`
	term.prints(roles, "payments-api|5\npayments-batch|5\n")
	term.run("bin/setpoint delete team/payments")
	term.prints(roles, "")
}
