package dev_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var (
	codeBlock   = regexp.MustCompile("(?ms)^```.*?^```")
	codeSpan    = regexp.MustCompile("`[^`\n]*`")
	linkTarget  = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

// markdownPages returns the Markdown files at the top of the repository and under docs.
func markdownPages(t *testing.T) []string {
	pages, err := filepath.Glob(checkout + "/*.md")
	check(t, err)
	check(t, filepath.WalkDir(checkout+"/docs", func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".md" {
			pages = append(pages, path)
		}
		return err
	}))
	return pages
}

// anchors returns the anchors that GitHub gives to the headings of a page.
func anchors(page string) []string {
	var all []string
	seen := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
		anchor := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		repeats := seen[anchor]
		seen[anchor]++
		if repeats > 0 {
			anchor += "-" + strconv.Itoa(repeats)
		}
		all = append(all, anchor)
	}
	return all
}

// relativeLinks returns the targets of a page's links, except those to other sites.
func relativeLinks(page string) []string {
	prose := codeSpan.ReplaceAllString(codeBlock.ReplaceAllString(page, ""), "")
	var links []string
	for _, match := range linkTarget.FindAllStringSubmatch(prose, -1) {
		if !strings.Contains(match[1], "://") {
			links = append(links, match[1])
		}
	}
	return links
}

func TestLinksInTheDocsResolve(t *testing.T) {
	t.Parallel()
	for _, page := range markdownPages(t) {
		for _, link := range relativeLinks(read(t, page)) {
			file, anchor, _ := strings.Cut(link, "#")
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s: %v", page, link, err)
			} else if anchor != "" && !slices.Contains(anchors(read(t, target)), anchor) {
				t.Errorf("%s links to %s, but there is no such heading", page, link)
			}
		}
	}
}

func TestTheIndexListsEveryPageOfTheDocs(t *testing.T) {
	t.Parallel()
	listed := relativeLinks(read(t, checkout+"/docs/README.md"))
	for _, page := range markdownPages(t) {
		name, inDocs := strings.CutPrefix(page, checkout+"/docs/")
		if inDocs && name != "README.md" && !slices.Contains(listed, name) {
			t.Errorf("docs/README.md does not link to %s", name)
		}
	}
}
