// Package setting holds the rules that the flags of every command share: each has a
// variable, and a secret may come from a file instead.
package setting

import (
	"fmt"
	"os"
	"strings"
)

// Variable returns the name of a flag's variable.
func Variable(flag string) string {
	return "SETPOINT_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// Name returns a setting's flag and its variable, because a message cannot know which the reader uses.
func Name(flag string) string { return "--" + flag + " or " + Variable(flag) }

// Invalid returns the error for an invalid setting. It omits the value, which may be a secret.
func Invalid(flag string, cause error) error { return fmt.Errorf("use %s: %w", Name(flag), cause) }

// TextOrFile reads a setting that also has a "-file" variant, and returns the name of the variant that was used.
// given reports whether a flag was on the command line.
func TextOrFile(given func(flag string) bool, name, text, file string) (value, source string, err error) {
	// A flag also takes precedence over the other variant's environment variable.
	switch byText, byFile := given(name), given(name+"-file"); {
	case byText && !byFile:
		file = ""
	case byFile && !byText:
		text = ""
	}
	switch {
	case file == "":
		return text, name, nil
	case text != "":
		return "", "", fmt.Errorf("one setting is given by %s and also by %s; keep one", Name(name), Name(name+"-file"))
	}
	contents, err := os.ReadFile(file)
	if err != nil {
		return "", "", Invalid(name+"-file", err)
	}
	return string(contents), name + "-file", nil
}

// Secret is like TextOrFile, for a token or a URL. It trims the whitespace around a file's contents, and refuses
// an empty file.
func Secret(given func(flag string) bool, name, text, file string) (string, error) {
	value, source, err := TextOrFile(given, name, text, file)
	if err != nil || source == name {
		return value, err
	}
	value = strings.TrimSpace(value)
	if value == "" {
		return "", Invalid(source, fmt.Errorf("%s is empty", file))
	}
	return value, nil
}
