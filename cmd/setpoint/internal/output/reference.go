package output

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/fields"
	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

const referenceIntroduction = `# Kinds

This page is generated from the schemas by ` +
	"`setpoint kinds -o markdown`. `setpoint explain KIND[.FIELD]`" + ` shows the same
in a terminal.

| Mark | Means |
|---|---|
| required | It must be given whenever the object around it is |
| immutable | A change requires a new external resource |
| identity | It is part of what identifies the external resource |
| sensitive | It takes only a reference to a Secret, and is never shown |
| unordered | The order of the list does not matter |

A duration is a string such as 90s or 1h30m.

`

// Reference prints a Markdown page of the fields of kinds, which were listed
// with their schemas. What managed kinds share is stated once.
func Reference(w io.Writer, kinds []*apiv1.Kind) error {
	kinds = slices.SortedFunc(slices.Values(kinds), func(a, b *apiv1.Kind) int {
		return cmp.Or(strings.Compare(a.GetProvider(), b.GetProvider()), strings.Compare(a.GetKind(), b.GetKind()))
	})
	var index, shared, sections page
	index.WriteString(referenceIntroduction + "| Kind | apiVersion | Class | Holds data |\n|---|---|---|---|\n")
	for _, k := range kinds {
		root, err := fields.Of(k)
		if err != nil {
			return err
		}
		title := k.GetKind()
		apiVersion := manifest.APIVersion(k.GetGroup(), k.GetVersion())
		if k.GetProvider() != "" {
			title = k.GetProvider() + " " + title
		}
		anchor := strings.NewReplacer(" ", "-", ".", "").Replace(strings.ToLower(title))
		index.row("["+title+"](#"+anchor+")", code(apiVersion), className(k),
			map[bool]string{true: "yes", false: "no"}[k.GetHoldsData()])
		fmt.Fprintf(&sections.Builder, "\n## %s\n\n%s\n", title,
			joinPresent(" ", code(apiVersion)+".", prose(k.GetDescription())))
		if k.GetClass() != apiv1.KindClass_KIND_CLASS_MANAGED {
			sections.table(root, "Field", "apiVersion", "kind", "metadata", "status")
			continue
		}
		if shared.Len() == 0 {
			shared.WriteString("\n## Every managed kind\n")
			shared.table(root, "Field", "apiVersion", "kind", "spec.forProvider", "status.atProvider")
		}
		for _, path := range [][]string{{"spec", "forProvider"}, {"status", "atProvider"}} {
			own, _ := root.Within(path...)
			sections.table(own, code(own.Path))
		}
	}
	_, err := io.WriteString(w, index.String()+shared.String()+sections.String())
	return err
}

type page struct{ strings.Builder }

// table lists the fields within parent, except those at or below the paths in except.
func (p *page) table(parent fields.Field, title string, except ...string) {
	header := "\n| " + title + " | Type | Marks | Description |\n|---|---|---|---|\n"
	for _, f := range parent.All() {
		if slices.ContainsFunc(except, func(path string) bool { return fieldpath.Within(f.Path, path) }) {
			continue
		}
		p.WriteString(header)
		header = ""
		text := prose(f.Description())
		for _, fact := range facts(f, code) {
			text = joinPresent(" ", text, fact+".")
		}
		p.row(code(strings.TrimPrefix(f.Path, parent.Path+".")), code(f.Type()), strings.Join(f.Attributes(), ", "), text)
	}
}

func (p *page) row(cells ...string) {
	for _, cell := range cells {
		p.WriteString("| " + strings.ReplaceAll(Clean(cell), "|", `\|`) + " ")
	}
	p.WriteString("|\n")
}

func code(text string) string { return "`" + text + "`" }

// prose keeps a description's stars and angle brackets from being read as markup.
func prose(text string) string {
	spans := strings.Split(Clean(text), "`")
	for i := 0; i < len(spans); i += 2 {
		spans[i] = strings.NewReplacer("*", `\*`, "<", `\<`).Replace(spans[i])
	}
	return strings.Join(spans, "`")
}
