package main

import (
	"fmt"
	"slices"
	"strings"
)

// manifests returns JSON documents, in which trial.expand replaces names. Each call draws new contents from the seed,
// so applying the same manifests again is an edit.
type manifests func(*trial) []string

func document(apiVersion, kind, name, spec string) string {
	return fmt.Sprintf(`{"apiVersion":%q,"kind":%q,"metadata":{"name":%q},"spec":%s}`, apiVersion, kind, name, spec)
}

func secret(name, password string) string {
	return fmt.Sprintf(`{"apiVersion":"v1","kind":"Secret","metadata":{"name":%q},"stringData":{"password":%q}}`,
		name, password)
}

func widget(name, data string) string {
	return document("sim.setpoint.dev/v1", "Widget", name, `{"forProvider":{"data":`+data+`}}`)
}

func from(name string) string {
	return fmt.Sprintf(`{"$from":"widget/%s","path":"status.atProvider.data.value"}`, name)
}

func nth(i int) string { return fmt.Sprint("w", i) }

// word returns random text of 8 to 16 characters.
func (t *trial) word() string { return notes(t.random.Int())[:8+t.random.IntN(9)] }

// value returns an object with a random value.
func (t *trial) value() string { return fmt.Sprintf(`{"value":%q}`, t.word()) }

func times(count int, text func(i int) string) []string {
	all := make([]string, count)
	for i := range all {
		all[i] = text(i)
	}
	return all
}

func joined(count int, text func(i int) string) string { return strings.Join(times(count, text), ",") }

func both(a, b manifests) manifests {
	return func(t *trial) []string { return slices.Concat(a(t), b(t)) }
}

func widgets(t *trial) []string {
	return times(t.size, func(i int) string { return widget(nth(i), t.value()) })
}

func root(t *trial) []string { return []string{widget("root", t.value())} }

// chain has Widgets that each read the one before. The first reads the root.
func chain(t *trial) []string {
	return times(t.size, func(i int) string {
		if i == 0 {
			return widget(nth(i), `{"value":`+from("root")+`}`)
		}
		return widget(nth(i), `{"value":`+from(nth(i-1))+`}`)
	})
}

func usersOfRoot(t *trial) []string {
	return times(t.size, func(i int) string { return widget(nth(i), `{"value":`+from("root")+`}`) })
}

func userOfAll(t *trial) []string {
	return []string{widget("user", `{"all":[`+joined(t.size, func(i int) string { return from(nth(i)) })+`]}`)}
}

func sharedSecret(t *trial) []string { return []string{secret("shared", t.word())} }

func usersOfSecret(t *trial) []string {
	return times(t.size, func(i int) string {
		return document("sim.setpoint.dev/v1", "Widget", nth(i),
			`{"forProvider":{"password":{"$from":"secret/shared","key":"password"}}}`)
	})
}

func observers(t *trial) []string {
	return times(t.size, func(i int) string {
		return document("sim.setpoint.dev/v1", "Widget", nth(i),
			`{"managementPolicies":["Observe"],"forProvider":{"data":`+t.value()+`}}`)
	})
}

// largeMaps has three Widgets with as many keys as the size. All but the first have a prefix and a value.
func largeMaps(prefix string, value int) manifests {
	return func(t *trial) []string {
		keys := joined(t.size-1, func(i int) string { return fmt.Sprintf(`"%s%d":%d`, prefix, i, value) })
		return times(3, func(i int) string { return widget(nth(i), fmt.Sprintf(`{"first":%q,%s}`, t.word(), keys)) })
	}
}

// generations has one Widget many times, with 200 keys that all change.
func generations(t *trial) []string {
	return times(t.size, func(int) string {
		return widget("root", "{"+joined(200, func(i int) string { return fmt.Sprintf(`"k%d":%q`, i, t.word()) })+"}")
	})
}

const (
	widgetType = `"apiVersion":"sim.setpoint.dev/v1","kind":"Widget"`
	boxType    = `"apiVersion":"@ns.example.com/v1","kind":"Box"`
	crateType  = `"apiVersion":"@ns.example.com/v1","kind":"Crate"`
)

// definition defines a kind in the trial's own group. Its instances have a value and a count.
func definition(kind, plural, childType, entries string) string {
	return document("setpoint.dev/v1", "KindDefinition", plural+".@ns.example.com", fmt.Sprintf(
		`{"apiVersion":"@ns.example.com/v1","kind":%q,"children":[{%s}],"related":[{%s}],
		"schema":{"type":"object","properties":{"value":{"type":"string"},"count":{"type":"integer","default":1}}},
		"controller":{"provider":"compose","config":{"resources":[%s]}}}`, kind, childType, widgetType, entries))
}

// repeatedEntry makes as many children as the instance's count.
func repeatedEntry(childType, spec string) string {
	return fmt.Sprintf(`{"id":"part","forEach":{"i":"${lists.range(self.spec.count)}"},
		"template":{%s,"metadata":{"name":"${self.metadata.name}-${i}"},"spec":%s}}`, childType, spec)
}

// boxKind defines Box, which owns Widgets.
func boxKind(t *trial) []string {
	spec := fmt.Sprintf(`{"forProvider":{"data":{"value":"${self.spec.value}","edition":%q}}}`, t.word())
	return []string{definition("Box", "boxes", widgetType, repeatedEntry(widgetType, spec))}
}

// secretBoxKind defines a Box whose Widgets all use one Secret.
func secretBoxKind(*trial) []string {
	return []string{definition("Box", "boxes", widgetType,
		repeatedEntry(widgetType, `{"forProvider":{"password":{"$from":"secret/shared","key":"password"}}}`))}
}

// nestedKinds defines Pallet, which owns Crates, which own Boxes.
func nestedKinds(t *trial) []string {
	const spec = `{"value":"${self.spec.value}"}`
	return append(boxKind(t), definition("Crate", "crates", boxType, repeatedEntry(boxType, spec)),
		definition("Pallet", "pallets", crateType, repeatedEntry(crateType, spec)))
}

// readerKind defines a Box whose Widget counts the Widgets that have a label.
func readerKind(*trial) []string {
	return []string{definition("Box", "boxes", widgetType,
		`{"id":"common","read":{`+widgetType+`,"selector":"role=common"}},`+
			repeatedEntry(widgetType, `{"forProvider":{"data":{"value":"${size(common)}"}}}`))}
}

func commonWidget(*trial) []string {
	const metadata = `"metadata":{"name":"common","labels":{"role":"common"}}`
	return []string{`{` + widgetType + `,` + metadata + `,"spec":{"forProvider":{}}}`}
}

// chainedKind defines a Box with entries that each read the one before.
func chainedKind(t *trial) []string {
	return []string{definition("Box", "boxes", widgetType, joined(t.size, func(i int) string {
		value := "self.spec.value"
		if i > 0 {
			value = nth(i-1) + ".status.atProvider.data.value"
		}
		return fmt.Sprintf(`{"id":%q,"template":{%s,"metadata":{"name":%[1]q},
			"spec":{"forProvider":{"data":{"value":"${%[3]s}"}}}}}`, nth(i), widgetType, value)
	}))}
}

// one is an instance whose count is the size.
func one(kind string) manifests {
	return func(t *trial) []string {
		return []string{document("@ns.example.com/v1", kind, "top", fmt.Sprintf(`{"count":@size,"value":%q}`, t.word()))}
	}
}

func boxes(t *trial) []string {
	return times(t.size, func(i int) string { return document("@ns.example.com/v1", "Box", nth(i), t.value()) })
}

func deployment(t *trial) []string {
	return []string{document("apps/v1", "Deployment", "web", fmt.Sprintf(
		`{"replicas":@size,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},
		"spec":{"containers":[{"name":"main","command":["sleep","600"],"env":[{"name":"WORD","value":%q}]}]}}}`, t.word()))}
}

func rolesWithGrants(t *trial) (all []string) {
	for i := range t.size {
		name := "@ns" + nth(i)
		all = append(all, document("postgres.setpoint.dev/v1", "Role", name,
			fmt.Sprintf(`{"forProvider":{"login":false,"connectionLimit":%d}}`, t.random.Int32())),
			document("postgres.setpoint.dev/v1", "Grant", name, fmt.Sprintf(
				`{"forProvider":{"role":{"$from":"role/%s","path":"status.atProvider.name"},
				"database":"@ns","objectType":"database","privileges":["CONNECT"]}}`, name)))
	}
	return all
}

func streamsWithConsumers(t *trial) (all []string) {
	for i := range t.size {
		name := "@ns" + nth(i)
		all = append(all, document("nats.setpoint.dev/v1", "Stream", name,
			fmt.Sprintf(`{"forProvider":{"subjects":["@ns.%d"],"description":%q}}`, i, t.word())),
			document("nats.setpoint.dev/v1", "Consumer", name,
				fmt.Sprintf(`{"forProvider":{"stream":{"$from":"stream/%s","path":"status.atProvider.name"}}}`, name)))
	}
	return all
}

func bridgedResources(t *trial) []string {
	return times(t.size, func(i int) string {
		return document("yard.terraform.setpoint.dev/v1", "Crate", nth(i),
			fmt.Sprintf(`{"forProvider":{"material":"oak","note":%q}}`, t.word()))
	})
}
