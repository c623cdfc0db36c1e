package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/setpoint/setpoint/internal/devstack/localnats"
	"github.com/setpoint/setpoint/internal/devstack/localpg"
	"github.com/setpoint/setpoint/internal/testkit/stack"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// site is a rig with what one shape needs.
type site struct {
	*rig
	// more has the processes that the rig does not count.
	more    []part
	closers []func() error
	// logins are the manifests that each namespace needs to reach the targets.
	logins []string

	// others edit the one Widget of probed.
	others []*client.Client
	probed load

	browser    *http.Client
	consoleURL string
	// csrfToken is from the last page that had a form.
	csrfToken string

	postgresURL string
	jetStream   jetstream.JetStream
}

// service starts something that a shape needs.
type service func(context.Context, *site) error

func (s *site) start(ctx context.Context, sh shape) error {
	others, closeOthers, err := s.connect(probeConnections)
	if err != nil {
		return err
	}
	s.others = others
	s.closers = append(s.closers, func() error {
		closeOthers()
		return nil
	})
	for _, other := range others {
		// This connects, so that no edit's time includes that.
		if _, err := other.GetCaller(ctx, &apiv1.GetCallerRequest{}); err != nil {
			return err
		}
	}
	s.probed = s.singly("probe", 1)
	needs := sh.needs
	if slices.ContainsFunc(sh.steps, func(st step) bool { return st.action.via == viaConsole }) {
		needs = append(needs, console)
	}
	for _, start := range needs {
		if err := start(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

func (s *site) close() error {
	var failures []error
	for _, closeOne := range slices.Backward(s.closers) {
		failures = append(failures, closeOne())
	}
	return errors.Join(failures...)
}

// kill ends the servers that may be too busy to stop.
func (s *site) kill() {
	for _, p := range append([]*stack.Process{s.State, s.provider}, s.running...) {
		p.Kill()
	}
}

func (s *site) count(name string, pid int) { s.more = append(s.more, part{name, []int{pid}}) }

func (s *site) configs(*trial) []string {
	return append([]string{document("sim.setpoint.dev/v1", "ProviderConfig", "default", `{"target":"@ns"}`)}, s.logins...)
}

func listenFlag() string { return fmt.Sprintf("--listen=127.0.0.1:%d", stack.FreePort()) }

func builtIn(provider string) service {
	return func(ctx context.Context, s *site) error {
		p, err := s.StartProvider(ctx, provider)
		if err == nil {
			s.count(provider, p.PID())
		}
		return err
	}
}

func node(ctx context.Context, s *site) error {
	p, err := s.StartNode(ctx, "one")
	if err == nil {
		s.count("node", p.PID())
	}
	return err
}

// console starts the console, and signs in as a browser without scripts would.
func console(ctx context.Context, s *site) error {
	p, err := s.Serve(ctx, []string{"console", listenFlag()})
	if err != nil {
		return err
	}
	s.closers = append(s.closers, p.Stop)
	s.count("console", p.PID())
	certificate, readErr := os.ReadFile(s.Certificate)
	jar, jarErr := cookiejar.New(nil)
	if err := errors.Join(readErr, jarErr); err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	s.browser = &http.Client{Jar: jar, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	s.consoleURL = "https://" + p.Address
	_, err = s.browse(ctx, http.MethodPost, "/signin", url.Values{"token": {s.AdminToken}})
	return err
}

func postgresTarget(ctx context.Context, s *site) error {
	target, err := localpg.Start(ctx, localpg.Config{Dir: filepath.Join(s.Dir, "target")})
	if err != nil {
		return err
	}
	s.closers = append(s.closers, target.Stop)
	s.count("target", target.PID())
	s.postgresURL = target.URL("postgres")
	s.logins = append(s.logins, secret("login", target.Password()),
		document("postgres.setpoint.dev/v1", "ProviderConfig", "default", fmt.Sprintf(
			`{"host":"127.0.0.1","port":%d,"username":"postgres","sslMode":"disable",`+
				`"password":{"$from":"secret/login","key":"password"}}`, target.Port())))
	_, err = queryNumber(ctx, s.postgresURL, "CREATE DATABASE usual", "CREATE DATABASE large", "SELECT 0::float8")
	return err
}

// natsTarget runs in this process, so its CPU time counts as the client's.
func natsTarget(ctx context.Context, s *site) error {
	target, err := localnats.Start(ctx, localnats.Config{Dir: filepath.Join(s.Dir, "target"), Port: stack.FreePort()})
	if err != nil {
		return err
	}
	conn, err := nats.Connect(target.URL())
	s.closers = append(s.closers, func() error {
		conn.Close()
		target.Stop()
		return nil
	})
	if err != nil {
		return err
	}
	s.logins = append(s.logins,
		document("nats.setpoint.dev/v1", "ProviderConfig", "default", fmt.Sprintf(`{"url":%q}`, target.URL())))
	s.jetStream, err = jetstream.New(conn)
	return err
}

// testPlugin serves test/testplugin through the Terraform bridge. Its external resources are files in a folder.
func testPlugin(ctx context.Context, s *site) error {
	mapping := filepath.Join(s.Dir, "yard.yaml")
	err := errors.Join(os.WriteFile(mapping, []byte("plugin: yard\ngrace: 0s\n"), 0o600),
		os.Mkdir(filepath.Join(s.Dir, "usual"), 0o700), os.Mkdir(filepath.Join(s.Dir, "large"), 0o700))
	if err != nil {
		return err
	}
	p, err := s.Serve(ctx, []string{
		"provider", "terraform", listenFlag(), "--mapping", mapping,
		"--plugin", filepath.Join(s.programs, "terraform-provider-yard_v1.0.0"),
	})
	if err != nil {
		return err
	}
	s.count("bridge", p.PID())
	s.logins = append(s.logins, document("yard.terraform.setpoint.dev/v1", "ProviderConfig", "default",
		fmt.Sprintf(`{"endpoint":%q}`, filepath.Join(s.Dir, "@ns"))))
	return s.Register(ctx, "terraform", p.Address)
}

// inPostgres checks how many roles may connect to the trial's database.
func inPostgres(want count) check {
	return counts("roles with a grant", want, func(ctx context.Context, t *trial) (int, error) {
		got, err := queryNumber(ctx, t.postgresURL, t.expand(`SELECT count(*)::float8 FROM pg_roles,
			(SELECT (aclexplode(datacl)).* FROM pg_database WHERE datname = '@ns') acl
			WHERE rolname LIKE '@ns%' AND grantee = oid AND privilege_type = 'CONNECT'`))
		return int(got), err
	})
}

// inNATS checks how many consumers the trial's streams have.
func inNATS(want count) check {
	return counts("consumers", want, func(ctx context.Context, t *trial) (got int, err error) {
		streams := t.jetStream.ListStreams(ctx, jetstream.WithStreamListSubject(t.namespace+".>"))
		for stream := range streams.Info() {
			got += stream.State.Consumers
		}
		return got, streams.Err()
	})
}

// inPlugin checks how many external resources the test plugin has.
func inPlugin(want count) check {
	return counts("files", want, func(_ context.Context, t *trial) (int, error) {
		files, err := filepath.Glob(filepath.Join(t.Dir, t.namespace, "*.json"))
		return len(files), err
	})
}

// onNode checks how many processes of Pods are running.
func onNode(want count) check {
	return counts("processes", want, func(_ context.Context, t *trial) (got int, err error) {
		for _, p := range t.parts() {
			for _, pid := range p.pids {
				if name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid)); string(name) == "sleep\n" {
					got++
				}
			}
		}
		return got, nil
	})
}
