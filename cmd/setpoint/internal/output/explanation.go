package output

import (
	"fmt"
	"io"
	"strings"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/fields"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// Explanation prints what is known of a kind's field, which may be its whole
// manifest, and lists the fields within it.
func Explanation(w io.Writer, kind *apiv1.Kind, f fields.Field, recursive bool) error {
	var d description
	d.field("KIND", kind.GetKind())
	d.field("API VERSION", manifest.APIVersion(kind.GetGroup(), kind.GetVersion()))
	var aliases []string
	for _, alias := range kind.GetAliases() {
		aliases = append(aliases, alias.GetKind()+" in "+alias.GetApiVersion())
	}
	if aliases != nil {
		d.field("ALSO SERVED AS", strings.Join(aliases, ", "))
	}
	if kind.GetHoldsData() {
		d.field("HOLDS DATA", "deleting or replacing one needs consent")
	}
	if f.Path != "" {
		d.field("FIELD", f.Path+" "+signature(f))
	}
	if strings.Join(about(f), "") != "" {
		d.text.WriteString("\nDESCRIPTION:\n")
		d.paragraphs("    ", about(f))
	}
	if recursive && len(f.Members()) > 0 {
		d.text.WriteString("\nFIELDS:\n")
		for depth, member := range f.All() {
			fmt.Fprintf(&d.text, "  %s%s %s\n", strings.Repeat("  ", depth), Clean(member.Name), signature(member))
		}
	} else {
		d.members("FIELDS", f)
		// A user who names only a kind is probably looking for these fields.
		if settings, ok := f.Settings(); ok {
			d.members("FIELDS OF "+settings.Path, settings)
		}
	}
	_, err := io.WriteString(w, d.text.String())
	return err
}

func (d *description) members(title string, f fields.Field) {
	for i, member := range f.Members() {
		if i == 0 {
			d.text.WriteString("\n" + title + ":\n")
		}
		fmt.Fprintf(&d.text, "  %s %s\n", Clean(member.Name), signature(member))
		d.paragraphs("      ", about(member))
	}
}

// paragraphs wraps each text that is not empty.
func (d *description) paragraphs(indent string, texts []string) {
	const width = 100
	for _, text := range texts {
		line := ""
		for word := range strings.FieldsSeq(Clean(text)) {
			if line != "" && len(indent)+len(line)+len(word) >= width {
				d.text.WriteString(indent + line + "\n")
				line = ""
			}
			line = joinPresent(" ", line, word)
		}
		if line != "" {
			d.text.WriteString(indent + line + "\n")
		}
	}
}

// signature formats a field's type and attributes: "<string> -required- -immutable-".
func signature(f fields.Field) string {
	text := "<" + f.Type() + ">"
	for _, mark := range f.Attributes() {
		text += " -" + mark + "-"
	}
	return Clean(text)
}

// about returns a field's description and facts, some of which may be empty.
func about(f fields.Field) []string {
	return append([]string{f.Description()}, facts(f, func(value string) string { return value })...)
}

// facts describes the values that a field accepts. literal formats a value, to set it apart from the text.
func facts(f fields.Field, literal func(string) string) []string {
	var all []string
	if values := f.Enum(); len(values) > 0 {
		for i, value := range values {
			values[i] = literal(value)
		}
		all = append(all, "One of: "+strings.Join(values, ", "))
	}
	if f.Range() != "" {
		all = append(all, "Range: "+f.Range())
	}
	if f.Pattern() != "" {
		all = append(all, "Pattern: "+literal(f.Pattern()))
	}
	if f.Default() != "" {
		all = append(all, "Default: "+literal(f.Default()))
	}
	return all
}
