package exporter

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// dependenciesOf returns, for each resource, the addresses of the others that it refers to or depends on. The export
// has the values of references, so these keep their order.
func dependenciesOf(resources []*resource) map[*resource][]string {
	// byName is keyed by the namespace and the name of a resource, or of its connection secret after "secret/".
	byName := map[[2]string][]*resource{}
	for _, r := range resources {
		meta := r.stored.GetMetadata()
		names := []string{meta.GetName()}
		if secret := gjson.Get(r.stored.GetSpec(), "writeConnectionSecretToRef.name").Str; secret != "" {
			names = append(names, "secret/"+secret)
		}
		for _, name := range names {
			key := [2]string{meta.GetNamespace(), name}
			byName[key] = append(byName[key], r)
		}
	}
	all := map[*resource][]string{}
	for _, r := range resources {
		add := func(spelling, namespace string) {
			namespace = cmp.Or(namespace, r.stored.GetMetadata().GetNamespace())
			kind, name, _ := strings.Cut(spelling, "/")
			found := slices.DeleteFunc(slices.Clone(byName[[2]string{namespace, name}]), func(other *resource) bool {
				return !other.isOfKind(kind)
			})
			// A name that could mean two resources is left out, since a wrong dependency could form a cycle.
			if found = append(found, byName[[2]string{namespace, spelling}]...); len(found) == 1 && found[0] != r {
				all[r] = append(all[r], found[0].address())
			}
		}
		spec := gjson.Parse(r.stored.GetSpec())
		for _, dependency := range spec.Get("dependsOn").Array() {
			add(dependency.Str, "")
		}
		eachReference(spec.Get("forProvider"), add)
		slices.Sort(all[r])
		all[r] = slices.Compact(all[r])
	}
	return all
}

// isOfKind reports whether a spelling such as role or role.iam can mean the resource's kind.
func (r *resource) isOfKind(spelling string) bool {
	word, group, _ := strings.Cut(strings.ToLower(spelling), ".")
	return word == strings.ToLower(r.stored.GetKind()) && strings.HasPrefix(r.stored.GetApiVersion(), group)
}

func eachReference(v gjson.Result, visit func(spelling, namespace string)) {
	if from := v.Get("$from"); v.IsObject() && from.Exists() {
		visit(from.Str, v.Get("namespace").Str)
	} else if v.Type == gjson.JSON {
		v.ForEach(func(_, member gjson.Result) bool {
			eachReference(member, visit)
			return true
		})
	}
}
