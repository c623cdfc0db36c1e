package serve

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/setpoint/setpoint/internal/platform/setting"
)

const minKeyBytes = 32

// keyFlags are the sealing keys of a command that opens the store.
type keyFlags struct {
	key, keyFile         string
	earlier, earlierFile string
}

func (k *keyFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&k.key, "seal-key", "", "the `KEY` that encrypts Secrets; it or --seal-key-file is required")
	flags.StringVar(&k.keyFile, "seal-key-file", "", "a `FILE` that holds the key")
	flags.StringVar(&k.earlier, "earlier-seal-keys", "", "`KEYS` that the store may still use, one a line")
	flags.StringVar(&k.earlierFile, "earlier-seal-keys-file", "", "a `FILE` that holds the earlier keys")
}

// read returns the keys without surrounding whitespace, so that a file with a trailing newline and a variable that
// was set from that file give the same key.
func (k *keyFlags) read(cmd *cobra.Command) (key string, earlier []string, err error) {
	if k.key == "" && k.keyFile == "" {
		return "", nil, fmt.Errorf("%s needs %s, or else %s; make a key with: openssl rand -base64 32",
			cmd.CommandPath(), setting.Name("seal-key"), setting.Name("seal-key-file"))
	}
	key, source, err := setting.TextOrFile(cmd.Flags().Changed, "seal-key", k.key, k.keyFile)
	if err != nil {
		return "", nil, err
	}
	key = strings.TrimSpace(key)
	if len(key) < minKeyBytes {
		return "", nil, setting.Invalid(source, fmt.Errorf("the key has %d characters and needs at least %d; "+
			"make one with: openssl rand -base64 32", len(key), minKeyBytes))
	}
	lines, source, err := setting.TextOrFile(cmd.Flags().Changed, "earlier-seal-keys", k.earlier, k.earlierFile)
	if err != nil {
		return "", nil, err
	}
	if earlier, err = SplitKeys(lines); err != nil {
		return "", nil, setting.Invalid(source, err)
	}
	return key, earlier, nil
}

// SplitKeys parses a text that has one sealing key on each line.
func SplitKeys(text string) (keys []string, err error) {
	for i, line := range strings.Split(text, "\n") {
		switch key := strings.TrimSpace(line); {
		case key == "":
		case len(key) < minKeyBytes:
			return nil, fmt.Errorf("line %d has %d characters, and a key has at least %d; give one whole key a line",
				i+1, len(key), minKeyBytes)
		default:
			keys = append(keys, key)
		}
	}
	return keys, nil
}
