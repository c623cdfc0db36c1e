// Package providertest checks that a provider keeps the rules of the provider
// protocol. It speaks only that protocol, so the provider may be in any language.
//
// The checks create, change and delete real things in the target that the config
// names. Each thing gets a random name and is seen to be absent before it is
// created; nothing else is ever updated or deleted; and what was created is deleted
// again, also after a failure or when the context ends. Values in a case are sent as
// they are written, so what they name, such as a stream's subjects, should be spare.
package providertest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/setpoint/setpoint/libs/provider"
)

// Suite is what to try a provider with.
type Suite struct {
	// Config is a ProviderConfig's spec as JSON text, with the values of its
	// Secrets in place. Empty means "{}".
	Config string
	// Cases run in order, and share no thing.
	Cases []Case
	// Patience is how long a thing may take to become available, to go, or to be
	// hinted at. Zero means 30 s.
	Patience time.Duration
}

// Case is one resource to put through the checks.
//
// A value in any of its forProviders may refer to another case by its lower-case kind
// and its name, as in a manifest: {"$from": "role/app", "path": "status.atProvider.name"}.
// A thing is then made from that case's ForProvider before the checks, and deleted
// after them.
type Case struct {
	// APIVersion may be empty if only one kind has the name.
	APIVersion string
	Kind       string
	// Name tells the case from others of its kind. It is not the thing's name.
	Name string
	// ForProvider is JSON text, with the values of Secrets in place. Empty means "{}".
	ForProvider string
	// Changed, unless empty, is another ForProvider that an update can reach.
	Changed string
	// DependsOn names cases, such as "role/app", whose things must exist although no
	// value is taken from them.
	DependsOn []string
	// ExternalName is for a kind whose names cannot be made up, such as the
	// extensions of a database. The case fails if a thing of that name exists.
	ExternalName string
	// Data, if set, is for a kind whose updates can remove data.
	Data *Data
	// Refused, unless empty, is a ForProvider that fits the schema and cannot be carried out.
	// Its observation must have a refusal.
	Refused string
}

// Data lets the checks see what an update removes. Its functions reach the target
// without the provider, and are given an external name.
type Data struct {
	// Store adds some data. It may be called twice for one external resource.
	Store func(ctx context.Context, externalName string) error
	// Count says how many of the items that Store added are there.
	Count func(ctx context.Context, externalName string) (int, error)
	// Trims is a ForProvider whose update removes some of what one call of Store adds,
	// and Fits is one whose update removes none of it. Both are required.
	Trims, Fits string
}

// Result is how one check ended. Its texts hold no secret.
type Result struct {
	// Case is "role/app", or "provider" for a check of the provider as a whole.
	Case  string
	Check string
	// Failure says which rule was broken, and is empty if none was.
	Failure string
	// Skipped says why the check was not made, and is empty if it was.
	Skipped string
}

// Run checks the provider at address, a HOST:PORT, and calls report as each check
// ends. It returns nil only if it ran to the end and no check failed.
//
// An address other than loopback is dialled with TLS and the system's CAs, unless
// options bring other credentials. Of several replicas, one is checked.
func Run(ctx context.Context, address, token string, suite Suite, report func(Result), options ...grpc.DialOption) error {
	r, err := connect(address, token, suite, options...)
	if err != nil {
		return err
	}
	defer r.close()
	return r.all(ctx, report)
}

// Test serves p on loopback and checks it, with a subtest for each case and check.
func Test(t *testing.T, p *provider.Provider, suite Suite) {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	token, served := rand.Text(), make(chan error, 1)
	go func() { served <- provider.Serve(ctx, listener, p, provider.ServeOptions{Token: token}) }()
	defer func() {
		stop()
		if err := <-served; err != nil {
			t.Error(err)
		}
	}()
	r, err := connect(listener.Addr().String(), token, suite)
	if err != nil {
		t.Fatal(err)
	}
	defer r.close()
	if err := r.prepare(ctx, asSubtests(t)); err != nil {
		t.Fatal(err)
	}
	for _, s := range r.subjects {
		t.Run(s.id, func(t *testing.T) { r.try(t.Context(), s, asSubtests(t)) })
	}
}

func asSubtests(t *testing.T) func(Result) {
	return func(result Result) {
		if result.Skipped != "" {
			t.Logf("%s: not checked: %s", result.Check, result.Skipped)
			return
		}
		shown := false
		t.Run(result.Check, func(t *testing.T) {
			if shown = true; result.Failure != "" {
				t.Error(result.Failure)
			}
		})
		// A filter on the subtests must not hide, say, a thing that was left behind.
		if !shown && result.Failure != "" {
			t.Errorf("%s: %s", result.Check, result.Failure)
		}
	}
}

func (r *run) all(ctx context.Context, report func(Result)) error {
	made, failed := 0, 0
	counting := func(result Result) {
		if result.Skipped == "" {
			made++
		}
		if result.Failure != "" {
			failed++
		}
		report(result)
	}
	if err := r.prepare(ctx, counting); err != nil {
		return err
	}
	for _, s := range r.subjects {
		if ctx.Err() == nil {
			r.try(ctx, s, counting)
		}
	}
	var problems []error
	if failed > 0 {
		problems = append(problems, fmt.Errorf("%d of %d checks failed", failed, made))
	}
	if ctx.Err() != nil {
		problems = append(problems, fmt.Errorf("stopped before the last check: %w", ctx.Err()))
	}
	return errors.Join(problems...)
}
