package output

import (
	"io"
	"strconv"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// Kinds prints a table of kinds. A wide one adds their descriptions.
func Kinds(w io.Writer, kinds []*apiv1.Kind, wide, noHeaders bool) error {
	rows := [][]string{{"NAME", "APIVERSION", "KIND", "CLASS", "NAMESPACED", "PROVIDER", "HOLDS-DATA", "DESCRIPTION"}}
	for _, k := range kinds {
		rows = append(rows, []string{
			k.GetPlural(), manifest.APIVersion(k.GetGroup(), k.GetVersion()), k.GetKind(), className(k),
			strconv.FormatBool(k.GetNamespaced()), k.GetProvider(), strconv.FormatBool(k.GetHoldsData()), k.GetDescription(),
		})
	}
	if !wide {
		for i, row := range rows {
			rows[i] = row[:len(row)-2]
		}
	}
	if noHeaders {
		rows = rows[1:]
	}
	return new(grid).write(w, rows)
}

// KindValue returns a kind as a jsondoc value.
func KindValue(k *apiv1.Kind) map[string]any {
	value := map[string]any{
		"apiVersion": manifest.APIVersion(k.GetGroup(), k.GetVersion()), "kind": k.GetKind(), "plural": k.GetPlural(),
		"class": className(k), "namespaced": k.GetNamespaced(), "provider": k.GetProvider(),
		"holdsData": k.GetHoldsData(), "description": k.GetDescription(),
	}
	var aliases []any
	for _, alias := range k.GetAliases() {
		aliases = append(aliases, map[string]any{"apiVersion": alias.GetApiVersion(), "kind": alias.GetKind()})
	}
	if aliases != nil {
		value["aliases"] = aliases
	}
	return value
}

func className(k *apiv1.Kind) string {
	return strings.ToLower(strings.TrimPrefix(k.GetClass().String(), "KIND_CLASS_"))
}
