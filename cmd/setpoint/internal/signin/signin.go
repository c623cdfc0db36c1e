// Package signin runs the client's side of the two flows by which a person signs in. The server talks to the issuer,
// so this needs neither the issuer's CA nor a client secret.
package signin

import (
	"cmp"
	"context"
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

const (
	callbackPath = "/callback"
	// slowDownStep is what the device flow adds to its interval when the issuer asks for it.
	slowDownStep = 5 * time.Second
	pageTimeout  = 5 * time.Second
)

// Flow is one sign-in.
type Flow struct {
	API *client.Client
	// Issuer is the name of the IdentityProvider.
	Issuer string
	// Show tells the person which page to open. The code is set only in the device flow.
	Show func(page, code string)
}

// WithDevice runs the device flow, and returns the session's secret.
func (f Flow) WithDevice(ctx context.Context) (string, error) {
	begun, err := f.API.BeginSignIn(ctx, &apiv1.BeginSignInRequest{IdentityProvider: f.Issuer})
	if err != nil {
		return "", err
	}
	f.Show(begun.GetUrl(), begun.GetUserCode())
	for interval := time.Duration(max(begun.GetIntervalSeconds(), 1)) * time.Second; loop.Sleep(ctx, interval); {
		finished, err := f.API.FinishSignIn(ctx, &apiv1.FinishSignInRequest{Attempt: begun.GetAttempt()})
		if err != nil || finished.GetSecret() != "" {
			return finished.GetSecret(), err
		}
		if finished.GetSlowDown() {
			interval += slowDownStep
		}
	}
	return "", ctx.Err()
}

// WithBrowser runs the code flow, and returns the session's secret. The issuer sends the browser back to a port on
// loopback, which may be 0 for any.
func (f Flow) WithBrowser(ctx context.Context, port int) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if err != nil {
		return "", fmt.Errorf("listen for the browser: %w", err)
	}
	defer func() { _ = listener.Close() }()
	begun, err := f.API.BeginSignIn(ctx, &apiv1.BeginSignInRequest{
		IdentityProvider: f.Issuer, RedirectUri: "http://" + listener.Addr().String() + callbackPath,
	})
	if err != nil {
		return "", err
	}

	answers, outcome := make(chan url.Values), make(chan error, 1)
	server := &http.Server{Handler: callback(begun.GetAttempt().GetState(), answers, outcome), ReadTimeout: pageTimeout}
	go func() { _ = server.Serve(listener) }() // It returns when the server is shut down.
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			_ = server.Close()
		}
	}()
	f.Show(begun.GetUrl(), "")
	select {
	case answer := <-answers:
		secret, err := f.redeem(ctx, begun.GetAttempt(), answer)
		outcome <- err
		return secret, err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// callback passes on the issuer's answer, and shows the outcome. It ignores requests that belong to no sign-in of ours.
func callback(state string, answers chan<- url.Values, outcome <-chan error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		if r.URL.Path != callbackPath || subtle.ConstantTimeCompare([]byte(query.Get("state")), []byte(state)) != 1 {
			http.Error(w, "This is not the sign-in that setpoint login is waiting for.", http.StatusBadRequest)
			return
		}
		select {
		case answers <- query:
		case <-r.Context().Done():
			return
		}
		if err := <-outcome; err != nil {
			http.Error(w, "You are not signed in: "+err.Error(), http.StatusForbidden)
			return
		}
		_, _ = fmt.Fprintln(w, "You are signed in to Setpoint, and can close this tab.") // The browser may have left.
	}
}

func (f Flow) redeem(ctx context.Context, attempt *apiv1.SignInAttempt, answer url.Values) (string, error) {
	if refusal := answer.Get("error"); refusal != "" {
		return "", fmt.Errorf("the issuer has refused the sign-in: %s", cmp.Or(answer.Get("error_description"), refusal))
	}
	finished, err := f.API.FinishSignIn(ctx, &apiv1.FinishSignInRequest{Attempt: attempt, Code: answer.Get("code")})
	return finished.GetSecret(), err
}

// OpenBrowser starts the program in $BROWSER, or the system's browser, and leaves it running. It opens only web pages,
// since the address comes from the server.
func OpenBrowser(page string) error {
	if !strings.HasPrefix(page, "https://") && !strings.HasPrefix(page, "http://") {
		return fmt.Errorf("%q is not a web page", page)
	}
	program := "xdg-open"
	if runtime.GOOS == "darwin" {
		program = "open"
	}
	cmd := exec.Command(cmp.Or(os.Getenv("BROWSER"), program), page)
	if err := cmd.Start(); err != nil {
		return err
	}
	return cmd.Process.Release()
}
