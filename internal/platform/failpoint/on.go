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

// countdown is how many more places the process passes, counting the one at which it
// dies. A crash is the whole process's, and so is this.
var countdown atomic.Int64

// counted is a text that the name of a place must contain to be counted.
var counted atomic.Pointer[string]

// Hit ends the process as kill -9 would, if SETPOINT_FAILPOINT is name or the
// countdown ends here.
func Hit(name string) {
	of := counted.Load()
	if ends := of != nil && strings.Contains(name, *of) && countdown.Add(-1) == 0; !ends && os.Getenv("SETPOINT_FAILPOINT") != name {
		return
	}
	fmt.Fprintln(os.Stderr, "failpoint", name)
	_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	select {}
}

// Serve adds a way to start the countdown, or with 0 to stop it, and one to see goroutines.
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
