package setup

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/keyfile"
	"github.com/setpoint/setpoint/internal/platform/secure"
)

const (
	probeTimeout = 5 * time.Second
	reasonBytes  = 512
)

func newProbe() *cobra.Command {
	var ca string
	cmd := &cobra.Command{
		Use:     "probe URL",
		Short:   "Check that a URL returns 200, for a container's health check",
		Example: "  setpoint setup probe --tls-ca ca.crt https://localhost:7490/readyz",
		Args:    cobra.ExactArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return probe(cmd.Context(), args[0], ca) },
	}
	cmd.Flags().StringVar(&ca, "tls-ca", "", "trust only the CAs in this PEM `FILE`")
	return cmd
}

func probe(ctx context.Context, url, caFile string) error {
	cas, err := secure.LoadCAs(nil, "tls-ca", caFile)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return fmt.Errorf("probe: %w", err)
	}
	// The transport ignores the proxy variables, which Docker may set in every container.
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: cas.Get()}, DisableKeepAlives: true}
	response, err := (&http.Client{Transport: transport, Timeout: probeTimeout}).Do(request)
	if err != nil {
		return fmt.Errorf("probe: %w", err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode == http.StatusOK {
		return nil
	}
	reason, _ := io.ReadAll(io.LimitReader(response.Body, reasonBytes)) // The status is enough without it.
	return fmt.Errorf("probe %s: %s: %s", url, response.Status, strings.TrimSpace(string(reason)))
}

// copySelf copies this program, so that images without an HTTP client can use its probe command.
func copySelf(path string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	program, err := os.ReadFile(self)
	if err != nil {
		return err
	}
	return keyfile.Write(path, program, 0o755)
}
