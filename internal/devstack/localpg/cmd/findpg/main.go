// Command findpg prints the folder of Postgres's programs, after fetching them if
// none are installed. `make test` runs it first, because tests download nothing.
package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/setpoint/setpoint/internal/devstack/localpg"
)

func main() {
	bin, err := localpg.Find(context.Background(), localpg.Config{Log: slog.Default()})
	if err != nil {
		fmt.Fprintln(os.Stderr, "find Postgres:", err)
		os.Exit(1)
	}
	fmt.Println(bin)
}
