//go:build terraform

package dev_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestRealPluginsDoAsTheirPageSays(t *testing.T) {
	const page = checkout + "/docs/guides/terraform.md"
	follow(t, session(page, read(t, page)),
		"--terraform-plugin", filepath.Join(os.Getenv("PLUGIN_TOOLS"), "terraform/plugins"))
}

func TestRealPluginsMoveAsTheirPageSays(t *testing.T) {
	const page = checkout + "/docs/guides/from-terraform.md"
	tools := filepath.Join(os.Getenv("PLUGIN_TOOLS"), "terraform")
	offline := typed{command: fmt.Sprintf("export PATH=%[1]q/bin:$PATH TF_CLI_ARGS_init=-plugin-dir=%[1]q/plugins", tools)}
	follow(t, append([]typed{offline}, session(page, read(t, page))...),
		"--terraform-plugin", filepath.Join(tools, "plugins"))
}
