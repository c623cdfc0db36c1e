package stack

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// NodeDir returns the data folder that StartNode gives a node.
func (s *Stack) NodeDir(name string) string { return filepath.Join(s.Dir, "node-"+name) }

// StartNode starts a node agent with a token of its own, and returns once its Node is Ready. It has no Docker
// engine unless flags name one. Its processes outlive it, until the Stack stops.
func (s *Stack) StartNode(ctx context.Context, name string, flags ...string) (*Process, error) {
	if s.nodeTokens == nil {
		s.nodeTokens = map[string]string{}
	}
	if s.nodeTokens[name] == "" {
		made, err := s.Client.CreateToken(ctx,
			&apiv1.CreateTokenRequest{Token: &apiv1.Token{Role: apiv1.Role_ROLE_NODE, Node: name}})
		if err != nil {
			return nil, err
		}
		s.nodeTokens[name] = made.GetSecret()
	}
	args := []string{
		"node", "--name=" + name, "--token=" + s.nodeTokens[name], "--data-dir=" + s.NodeDir(name), "--docker-host=none",
	}
	return s.Serve(ctx, append(args, flags...))
}

// stopNodes stops the agents. It then runs one more agent on each data folder to stop the Pods that are left.
func (s *Stack) stopNodes() error {
	var failures []error
	latest := map[string]*Process{}
	for _, p := range s.Processes {
		if p.args[1] == "node" {
			failures = append(failures, p.Stop())
			if strings.Contains(string(p.Log()), `"msg":"joined"`) {
				latest[lastFlag(p.args, "--data-dir")] = p
			}
		}
	}
	for dir, p := range latest {
		if pods, _ := filepath.Glob(filepath.Join(dir, "pods", "*")); len(pods) == 0 {
			continue
		}
		last, err := Launch(context.Background(), s.Binary, p.LogFile+".last",
			slices.Concat(p.args, []string{"--stop-pods", "--stop-timeout=0"}), s.Env)
		if err == nil {
			err = last.Stop()
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

func lastFlag(args []string, flag string) (value string) {
	for i, arg := range args {
		if given, ok := strings.CutPrefix(arg, flag+"="); ok {
			value = given
		} else if i > 0 && args[i-1] == flag {
			value = arg
		}
	}
	return value
}
