package setup

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/keyfile"
)

// groupReadable lets services that run as different users read through a shared group. Postgres accepts a key with
// this mode if root owns it.
const groupReadable fs.FileMode = 0o640

func newSecrets() *cobra.Command {
	var probe string
	cmd := &cobra.Command{
		Use:   "secrets DIR",
		Short: "Generate the keys, passwords and certificates for docker-compose.yml",
		Long: `Generate the keys, passwords and certificate authority for docker-compose.yml in DIR/vault, unless
they exist. Each service then gets a folder in DIR with only the secrets that it needs. A certificate
is renewed after half of its lifetime.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := provide(args[0], time.Now()); err != nil {
				return err
			}
			if probe != "" {
				if err := copySelf(probe); err != nil {
					return fmt.Errorf("copy this program to %s: %w", probe, err)
				}
			}
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "Each service has its secrets.")
			return err
		},
	}
	cmd.Flags().StringVar(&probe, "probe", "", "also copy this program to `FILE`, for the health checks of other images")
	return cmd
}

// provide generates the missing secrets in dir's vault, and copies them to each service's folder.
func provide(dir string, now time.Time) error {
	v, err := openVault(dir, now)
	if err != nil {
		return err
	}
	for _, s := range v.serviceFiles() {
		if err := s.write(filepath.Join(dir, s.folder), v.authority, now); err != nil {
			return fmt.Errorf("give %s its secrets: %w; check the owner of its folder and the free space", s.folder, err)
		}
	}
	return nil
}

func (s serviceFiles) write(dir string, ca *authority, now time.Time) error {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	for name, text := range s.files {
		if err := update(filepath.Join(dir, name), []byte(text)); err != nil {
			return err
		}
	}
	if err := update(filepath.Join(dir, caFile), ca.pem); err != nil || len(s.names) == 0 {
		return err
	}
	return ca.certify(dir, s.identity, now)
}

// update writes a file, unless it already has the text.
func update(path string, text []byte) error {
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, text) {
		return nil
	}
	return keyfile.Write(path, text, groupReadable)
}

// absent reports whether a file does not exist. To protect data, a file that cannot be checked counts as existing.
func absent(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}
