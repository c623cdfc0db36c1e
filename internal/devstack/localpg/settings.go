package localpg

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// fixedSettings are the settings that the package's guarantees depend on. They are passed on the command line,
// which overrides postgresql.conf and ALTER SYSTEM.
func fixedSettings(port int) map[string]string {
	return map[string]string{
		"listen_addresses":        loopback,
		"port":                    strconv.Itoa(port),
		"unix_socket_directories": "",
		"password_encryption":     "scram-sha-256",
		"lc_messages":             "C", // A failed start is diagnosed from the log.
	}
}

func checkSettings(settings map[string]string) error {
	reserved := slices.AppendSeq([]string{"config_file", "data_directory", "hba_file"}, maps.Keys(fixedSettings(0)))
	for name := range settings {
		if name == "" || strings.Contains(name, "=") {
			return fmt.Errorf("setting %q: not a name; give the name and the value apart", name)
		}
		// Postgres ignores case in a name, and reads a dash as an underscore.
		if slices.Contains(reserved, strings.ReplaceAll(strings.ToLower(name), "-", "_")) {
			return fmt.Errorf("setting %s: cannot be changed for a local server; leave it out", name)
		}
	}
	return nil
}

func settingArgs(settings map[string]string, port int) []string {
	all := fixedSettings(port)
	maps.Copy(all, settings)
	var args []string
	for _, name := range slices.Sorted(maps.Keys(all)) {
		args = append(args, "-c", name+"="+all[name])
	}
	return args
}
