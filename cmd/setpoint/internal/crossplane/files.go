package crossplane

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/takeover"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/manifest"
)

// file returns the name of the file for a resource's manifest. There is one for each service of each namespace.
func (m *managed) file() string {
	service, _, _ := strings.Cut(m.group, ".")
	if m.namespace == "" {
		return service + ".yaml"
	}
	return m.namespace + "." + service + ".yaml"
}

// addFiles gives a result the manifests. What has been taken over keeps the manifest that it has, even after it has
// left Crossplane, so that a team can move in stages.
func (im *importer) addFiles(ctx context.Context, result *takeover.Result, earlier map[string][]map[string]any) error {
	type placed struct {
		file string
		doc  map[string]any
	}
	all, observers := map[key]placed{}, map[key]bool{}
	for _, m := range im.resources {
		all[m.key], observers[m.key] = placed{m.file(), m.manifest}, !m.isTakenOver()
	}
	for k, c := range im.configs {
		if c.used && c.stored == nil && c.exported != nil {
			all[k] = placed{takeover.ProvidersFile, c.manifest()}
		}
	}
	for file, docs := range earlier {
		for _, doc := range docs {
			o := newObject(doc)
			served, k := im.keyOf(o)
			if served == nil || observers[k] {
				continue
			}
			stored, err := im.list(ctx, k)
			if err != nil {
				return err
			}
			switch r := stored[k.name]; {
			case r == nil:
			case takeover.OnlyObserves(r) && !o.onlyObserves():
				im.note(sourceOf(r), "it is no longer in the export, so it has no manifest; its observer %s is still stored, "+
					"and `setpoint delete --abandon` removes that", manifest.ShortName(r))
			default:
				all[k] = placed{file, doc}
			}
		}
	}
	result.Files, result.Unchanged = map[string][]map[string]any{}, map[string]bool{}
	for _, k := range slices.SortedFunc(maps.Keys(all), func(a, b key) int {
		return strings.Compare(a.kind+" "+a.String(), b.kind+" "+b.String())
	}) {
		result.Files[all[k].file] = append(result.Files[all[k].file], all[k].doc)
	}
	for file, docs := range result.Files {
		result.Unchanged[file] = slices.EqualFunc(docs, earlier[file], func(a, b map[string]any) bool {
			return jsondoc.Encode(a) == jsondoc.Encode(b)
		})
	}
	return nil
}

func (o *object) onlyObserves() bool {
	return jsondoc.Encode(o.members("spec")[takeover.Policies]) == jsondoc.Encode(takeover.ObserveOnly())
}
