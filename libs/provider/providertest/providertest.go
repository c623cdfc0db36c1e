// Package providertest checks that a provider follows the rules of the provider protocol. It uses only that
// protocol, so the provider may be written in any language.
//
// The checks create, change and delete real external resources in the target that the config names. Each gets a
// random name, and is confirmed to be absent before it is created. Nothing else is ever updated or deleted.
// Whatever was created is deleted again, even after a failure or when the context ends. Values in a case are sent
// as they are written, so whatever they name, such as a stream's subjects, should be unused.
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

// Suite is the input of the checks.
type Suite struct {
	// Config is a ProviderConfig's spec as JSON text, with the values of its
	// Secrets in place. Empty means "{}".
	Config string
	// Cases run in order, and share no external resource.
	Cases []Case
	// Patience is how long to wait for an external resource to become available, to be deleted, or to be named in a
	// hint. Zero means 30 s.
	Patience time.Duration
}

// Case is one resource to put through the checks.
//
// A value in any of its forProviders may refer to another case by its lower-case kind
// and its name, as in a manifest: {"$from": "role/app", "path": "status.atProvider.name"}.
// An external resource is then made from that case's ForProvider before the checks, and deleted
// after them. $join and $json build strings as in a manifest.
type Case struct {
	// APIVersion may be empty if only one kind has the name.
	APIVersion string
	Kind       string
	// Name distinguishes the case from others of its kind. It is not the external name.
	Name string
	// ForProvider is JSON text, with the values of Secrets in place. Empty means "{}".
	ForProvider string
	// Changed, unless empty, is another ForProvider that an update can reach.
	Changed string
	// DependsOn names cases, such as "role/app", whose external resources must exist although no
	// value is taken from them.
	DependsOn []string
	// ExternalName is for a kind whose names cannot be random, such as the extensions of a database. The case fails
	// if an external resource with that name exists.
	ExternalName string
	// Data, if set, is for a kind whose updates can remove data.
	Data *Data
	// Refused, unless empty, is a ForProvider that is valid by the schema but cannot be carried out. Its observation
	// must have a refusal.
	Refused string
}

// Data lets the checks see which data an update removes. Its functions access the target directly, without the
// provider, and are given an external name.
type Data struct {
	// Store adds some data. It may be called twice for one external resource.
	Store func(ctx context.Context, externalName string) error
	// Count says how many of the items that Store added are there.
	Count func(ctx context.Context, externalName string) (int, error)
	// Trims is a ForProvider whose update removes some of what one call of Store adds,
	// and Fits is one whose update removes none of it. Both are required.
	Trims, Fits string
}

// Result is the result of one check. Its texts contain no secrets.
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
func Run(
	ctx context.Context, address, token string, suite Suite, report func(Result), options ...grpc.DialOption,
) error {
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
	token := rand.Text()
	served := make(chan error, 1)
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
		t.Run(s.id, func(t *testing.T) { r.runCase(t.Context(), s, asSubtests(t)) })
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
			shown = true
			if result.Failure != "" {
				t.Error(result.Failure)
			}
		})
		// A -run filter on the subtests must not hide a failure, such as an external resource that was left behind.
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
			r.runCase(ctx, s, counting)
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
