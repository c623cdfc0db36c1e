//go:build failpoints

package failpoint

import (
	"fmt"
	"net/http"
	"os"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
)

// countdown is the number of failpoints left until the process dies, including the last one. It is global because
// a crash affects the whole process.
var countdown atomic.Int64

// counted is a text that a failpoint's name must contain to be counted.
var counted atomic.Pointer[string]

// Hit ends the process as kill -9 would, if SETPOINT_FAILPOINT is name or the
// countdown ends here.
func Hit(name string) {
	of := counted.Load()
	countedOut := of != nil && strings.Contains(name, *of) && countdown.Add(-1) == 0
	if !countedOut && os.Getenv("SETPOINT_FAILPOINT") != name {
		return
	}
	fmt.Fprintln(os.Stderr, "failpoint", name)
	_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	select {}
}

// Serve adds an endpoint that starts the countdown, or stops it with 0, and one that lists the goroutines.
func Serve(mux *http.ServeMux) {
	mux.HandleFunc("/failpoint/{count}", func(w http.ResponseWriter, r *http.Request) {
		count, err := strconv.ParseInt(r.PathValue("count"), 10, 64)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		counted.Store(new(r.URL.Query().Get("of")))
		countdown.Store(count)
	})
	mux.HandleFunc("GET /goroutines", func(w http.ResponseWriter, _ *http.Request) {
		_ = pprof.Lookup("goroutine").WriteTo(w, 1) // The caller notices a short answer.
	})
}

// planted is set with the linker's -X flag.
var planted string

// Planted reports whether this binary was built with the bug.
func Planted(bug Bug) bool { return planted == string(bug) }
