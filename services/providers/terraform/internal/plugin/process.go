// Package plugin runs a Terraform or OpenTofu provider, and speaks version 5 or 6 of its protocol.
//
// A plugin gets an empty home directory and only the environment variables that it is given. Its output may contain
// secrets and is discarded, except for the first line of a crash.
package plugin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	goplugin "github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
)

const (
	startTimeout = 2 * time.Minute
	// exitTimeout is how long to wait for the process to exit after a call has lost its connection.
	exitTimeout = time.Second
	crashBytes  = 300
)

// handshake is what every provider expects. It is no secret.
var handshake = goplugin.HandshakeConfig{
	MagicCookieKey:   "TF_PLUGIN_MAGIC_COOKIE",
	MagicCookieValue: "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2",
}

// Process is a running plugin. It is safe for concurrent use.
type Process struct {
	client   *goplugin.Client
	conn     *grpc.ClientConn
	protocol int
	// exited is closed when the process has ended.
	exited <-chan struct{}
	crash  *crashLine
	home   string

	schema      *Schema
	interrupted sync.Once
	// successes counts the successful calls of the sorts that may reach the target.
	successes atomic.Int64
}

// connection is the go-plugin client stub. It only captures the gRPC connection.
type connection struct {
	goplugin.NetRPCUnsupportedPlugin
	process *Process
}

func (connection) GRPCServer(*goplugin.GRPCBroker, *grpc.Server) error { return errors.ErrUnsupported }

func (c connection) GRPCClient(running context.Context, _ *goplugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	c.process.conn = conn
	c.process.exited = running.Done()
	return c.process, nil
}

// Start runs the plugin at a path. If two variables have the same name, the later one wins.
func Start(ctx context.Context, path string, variables []string) (*Process, error) {
	home, err := os.MkdirTemp("", "plugin")
	if err != nil {
		return nil, fmt.Errorf("create a home directory for the plugin: %w", err)
	}
	p := &Process{home: home, crash: &crashLine{}}
	killing, kill := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, kill)()
	cmd := exec.CommandContext(killing, path)
	cmd.SysProcAttr = attributes()
	cmd.Env = slices.Concat([]string{
		"HOME=" + home, "TMPDIR=" + home, "CHECKPOINT_DISABLE=1", "TF_LOG_SDK=off", "TF_LOG_PROVIDER=off",
	}, variables)
	plugins := goplugin.PluginSet{"provider": connection{process: p}}
	p.client = goplugin.NewClient(&goplugin.ClientConfig{
		HandshakeConfig: handshake, VersionedPlugins: map[int]goplugin.PluginSet{5: plugins, 6: plugins},
		AllowedProtocols: []goplugin.Protocol{goplugin.ProtocolGRPC}, AutoMTLS: true,
		Cmd: cmd, SkipHostEnv: true, StartTimeout: startTimeout,
		Logger: hclog.NewNullLogger(), Stderr: p.crash,
	})
	rpc, err := p.client.Client()
	if err == nil {
		_, err = rpc.Dispense("provider")
	}
	if err != nil {
		p.Close()
		// go-plugin appends a page of possible causes, of which only the first line is useful.
		reason, _, _ := strings.Cut(err.Error(), "\n")
		if strings.HasPrefix(reason, "Unrecognized remote plugin message") {
			reason = "it does not answer as a Terraform provider of protocol 5 or 6 does"
		}
		return nil, fmt.Errorf("start the plugin %s: %s%s", filepath.Base(path), reason, p.crash)
	}
	p.protocol = p.client.NegotiatedVersion()
	return p, nil
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Successes returns the number of reads and writes that have succeeded.
func (p *Process) Successes() int64 { return p.successes.Load() }

func (p *Process) countSuccess(err error) {
	if err == nil {
		p.successes.Add(1)
	}
}

// Close ends the process, and removes its home.
func (p *Process) Close() {
	p.client.Kill()
	_ = os.RemoveAll(p.home)
}

// crashLine keeps the first line of a Go program's crash.
type crashLine struct{ line atomic.Pointer[string] }

// Write is given whole lines by go-plugin.
func (c *crashLine) Write(text []byte) (int, error) {
	if bytes.HasPrefix(text, []byte("panic: ")) || bytes.HasPrefix(text, []byte("fatal error: ")) {
		c.line.CompareAndSwap(nil, new(": "+strings.ToValidUTF8(string(text[:min(len(text), crashBytes)]), "")))
	}
	return len(text), nil
}

func (c *crashLine) String() string {
	if line := c.line.Load(); line != nil {
		return *line
	}
	return ""
}
