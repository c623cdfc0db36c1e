package main

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

//go:embed widgets.yaml
var widgetDefinition string

const (
	// The API server holds each create for two seconds while a definition is younger than this.
	definitionAge = 5 * time.Second
	// quietPeriod is how long etcd must go without a write to count as idle.
	quietPeriod = 500 * time.Millisecond
	retryPause  = 100 * time.Millisecond
)

// cluster is etcd and kube-apiserver, serving Widgets.
type cluster struct {
	processes   *supervisor
	self        string // This executable.
	url         string
	credentials credentials
	admin       *apiClient
}

func startCluster(ctx context.Context, processes *supervisor) (*cluster, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	ports, err := freePorts(3)
	if err != nil {
		return nil, err
	}
	c := &cluster{processes: processes, self: self, url: fmt.Sprintf("https://127.0.0.1:%d", ports[0])}
	if c.credentials, err = writeCredentials(processes.dir); err != nil {
		return nil, fmt.Errorf("write credentials: %w", err)
	}
	c.admin = c.connect()

	etcd, members := fmt.Sprintf("http://127.0.0.1:%d", ports[1]), fmt.Sprintf("http://127.0.0.1:%d", ports[2])
	if _, err := processes.start("etcd", filepath.Join(filepath.Dir(self), "etcd"),
		"--data-dir="+c.path("etcd"), "--log-level=error",
		"--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		"--listen-peer-urls="+members, "--initial-advertise-peer-urls="+members, "--initial-cluster=default="+members,
	); err != nil {
		return nil, err
	}
	if _, err := processes.start("kube-apiserver", filepath.Join(filepath.Dir(self), "kube-apiserver"),
		"--etcd-servers="+etcd,
		"--bind-address=127.0.0.1", fmt.Sprintf("--secure-port=%d", ports[0]),
		"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24",
		"--tls-cert-file="+c.path(certFile), "--tls-private-key-file="+c.path(keyFile),
		"--token-auth-file="+c.path(usersFile), "--anonymous-auth=false", "--authorization-mode=RBAC",
		"--service-account-issuer="+c.url,
		"--service-account-key-file="+c.path(keyFile), "--service-account-signing-key-file="+c.path(keyFile),
		"--enable-priority-and-fairness=false", "--max-requests-inflight=0", "--max-mutating-requests-inflight=0",
		"--profiling=false",
	); err != nil {
		return nil, err
	}
	if err := retry(ctx, func() error { return c.admin.get(ctx, "/readyz", nil) }); err != nil {
		return nil, fmt.Errorf("wait for kube-apiserver: %w", err)
	}
	if err := c.defineWidgets(ctx); err != nil {
		return nil, fmt.Errorf("define Widgets: %w", err)
	}
	return c, nil
}

func (c *cluster) path(name string) string { return filepath.Join(c.processes.dir, name) }

func (c *cluster) defineWidgets(ctx context.Context) error {
	if err := c.admin.post(ctx, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
		"application/yaml", widgetDefinition); err != nil {
		return err
	}
	if err := retry(ctx, func() error { return c.admin.get(ctx, widgetAPI+"/widgets", nil) }); err != nil {
		return err
	}
	return sleep(ctx, definitionAge)
}

// settle returns when nothing is being written, such as events that trail a load.
func (c *cluster) settle(ctx context.Context) error {
	for previous := ""; ; {
		// Events are not cached, so the version of their list is etcd's revision.
		var events versioned
		if err := c.admin.get(ctx, "/api/v1/events?limit=1", &events); err != nil {
			return err
		}
		if events.Metadata.ResourceVersion == previous {
			return nil
		}
		previous = events.Metadata.ResourceVersion
		if err := sleep(ctx, quietPeriod); err != nil {
			return err
		}
	}
}

// retry calls try until it succeeds. If ctx ends first, it returns the last failure.
func retry(ctx context.Context, try func() error) error {
	for {
		if err := try(); err == nil || sleep(ctx, retryPause) != nil {
			return err
		}
	}
}
