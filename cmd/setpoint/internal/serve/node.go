package serve

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/devenv"
	"github.com/setpoint/setpoint/internal/platform/secure"
	"github.com/setpoint/setpoint/internal/platform/setting"
	"github.com/setpoint/setpoint/services/node"
)

func newNode() *cobra.Command {
	var (
		p      = process{runsPods: true}
		config node.Config
		labels string
	)
	cmd := &cobra.Command{
		Use:     "node",
		Short:   "Run a node agent, which runs Pods on this host",
		Example: "  setpoint serve node --name second --labels disk=ssd",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := completeNode(&config, labels); err != nil {
				return err
			}
			return p.run(cmd, "node", func(ctx context.Context, e dependencies) error {
				config.Health = e.health
				config.Log = e.log
				config.Security = e.security
				return node.Run(ctx, config)
			})
		},
	}
	flags := cmd.Flags()
	p.register(flags, secure.DialsState)
	flags.StringVar(&config.Server, "server", "", "the state service's `HOST:PORT`, or several with commas between them")
	flags.StringVar(&config.Token, "token", "", "the `TOKEN` to present, as made by setpoint token create --role node")
	flags.StringVar(&config.Name, "name", "", "the `NAME` of the Node (default: the host's)")
	flags.StringVar(&config.DataDir, "data-dir", "",
		"the `DIR` of the node's volumes and logs (default: setpoint/nodes/NAME in $XDG_DATA_HOME or ~/.local/share)")
	flags.StringVar(&labels, "labels", "", "the Node's labels, as `KEY=VALUE,...`")
	flags.DurationVar(&config.Lease, "lease", 5*time.Second,
		"how long the agent may be silent before its Node is not Ready")
	flags.StringVar(&config.DockerHost, "docker-host", "",
		"the `URL` of a Docker engine, or none (default: $DOCKER_HOST, else the usual socket if it exists)")
	flags.BoolVar(&config.StopPods, "stop-pods", false,
		"stop the Pods' containers when the agent is stopped, instead of leaving them to the next agent")
	flags.DurationVar(&config.StopTimeout, "stop-timeout", 30*time.Second,
		"with --stop-pods, the longest grace period that a container gets")
	return withVariables(cmd, "server", "token")
}

func completeNode(c *node.Config, labels string) (err error) {
	problems := []error{checkServer(c.Server), notNegative("stop-timeout", c.StopTimeout)}
	if c.Lease != 0 && c.Lease < node.MinLease {
		problems = append(problems,
			setting.Invalid("lease", fmt.Errorf("it is %s and must be at least %s", c.Lease, node.MinLease)))
	}
	if c.Name == "" {
		host, _ := os.Hostname() // An empty name is refused below.
		c.Name = nodeName(host)
	}
	if err := node.CheckName(c.Name); err != nil {
		problems = append(problems, setting.Invalid("name", err))
	}
	if c.Labels, err = parseLabels(labels); err != nil {
		problems = append(problems, setting.Invalid("labels", err))
	}
	if c.DataDir == "" {
		dev, err := devenv.DefaultDir()
		c.DataDir = filepath.Join(filepath.Dir(dev), "nodes", c.Name)
		problems = append(problems, err)
	}
	return errors.Join(problems...)
}

// nodeName converts a host name to a valid Node name.
func nodeName(host string) string {
	const longest = 63
	name := strings.Trim(regexp.MustCompile(`[^a-z0-9.]+`).ReplaceAllString(strings.ToLower(host), "-"), ".-")
	return strings.TrimRight(name[:min(len(name), longest)], ".-")
}

// parseLabels parses KEY=VALUE pairs. The server validates the keys and values.
func parseLabels(text string) (map[string]string, error) {
	labels := map[string]string{}
	for pair := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		key, value, ok := strings.Cut(strings.TrimSpace(pair), "=")
		if _, twice := labels[key]; twice {
			return nil, fmt.Errorf("%q is given twice", key)
		} else if !ok || key == "" {
			return nil, fmt.Errorf("%q is not KEY=VALUE", pair)
		}
		labels[key] = value
	}
	return labels, nil
}
