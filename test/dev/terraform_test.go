//go:build terraform

package dev_test

import (
	"os"
	"path/filepath"
	"testing"
)

func TestRealPluginsDoAsTheirPageSays(t *testing.T) {
	const page = checkout + "/docs/guides/terraform.md"
	follow(t, session(page, read(t, page)),
		"--terraform-plugin", filepath.Join(os.Getenv("PLUGIN_TOOLS"), "terraform/plugins"))
}
