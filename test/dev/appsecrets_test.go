//go:build cluster || terraform

package dev_test

import (
	"strings"
	"testing"
)

// withoutSection returns a page without the section that has a second-level heading.
func withoutSection(t *testing.T, page, heading string) string {
	before, section, found := strings.Cut(page, "\n## "+heading+"\n")
	if !found {
		t.Fatalf("the page has no section %q", heading)
	}
	_, after, _ := strings.Cut(section, "\n## ")
	return before + "\n## " + after
}
