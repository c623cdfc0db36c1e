package console_test

import (
	"cmp"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/health"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// resource takes "NAME" or "NAMESPACE/NAME".
func resource(apiVersion, kind, name, spec string) *apiv1.Resource {
	meta := &apiv1.Metadata{Name: name}
	if namespace, name, found := strings.Cut(name, "/"); found {
		meta.Namespace = namespace
		meta.Name = name
	}
	return &apiv1.Resource{ApiVersion: apiVersion, Kind: kind, Metadata: meta, Spec: spec}
}

func widget(name, forProvider string) *apiv1.Resource {
	return resource("sim.setpoint.dev/v1", "Widget", name, `{"forProvider":`+forProvider+`}`)
}

func pathOf(r *apiv1.Resource) string {
	ref := manifest.Ref(r)
	return "/resources/" + ref.GetKind() + "/" + cmp.Or(ref.GetNamespace(), "default") + "/" + ref.GetName()
}

// pagesOf returns the paths of all pages that could show the resources.
func pagesOf(resources ...*apiv1.Resource) []string {
	paths := []string{"/", "/resources"}
	for _, r := range resources {
		paths = append(paths, pathOf(r), pathOf(r)+"/passes", pathOf(r)+"/events", pathOf(r)+"/history")
	}
	return paths
}

const quotaError = "the quota of 40 disks in eu-west is used up"

// brokenShop makes a composition two levels deep. Its database fails, and its server waits for that.
func (p *plane) brokenShop() (shop, server, database *apiv1.Resource) {
	const aWidget = `"apiVersion":"sim.setpoint.dev/v1","kind":"Widget"`
	define := func(kind, children, entries string) *apiv1.Resource {
		return resource("setpoint.dev/v1", "KindDefinition", strings.ToLower(kind)+"s.example.com",
			`{"apiVersion":"example.com/v1","kind":"`+kind+`",
			"schema":{"type":"object","properties":{"region":{"type":"string","default":"eu-west"}}},
			"children":[`+children+`],"controller":{"provider":"compose","config":{"resources":[`+entries+`]}}}`)
	}
	child := func(id, spec string) string {
		return `{"id":"` + id + `","template":{` + aWidget + `,"metadata":{"name":"${self.metadata.name}-` +
			id + `"},"spec":` + spec + `}}`
	}
	p.live(define("Backend", `{`+aWidget+`}`, strings.Join([]string{
		child("cache", `{"forProvider":{}}`),
		child("db",
			`{"forProvider":{"data":{"disks":4},"fail":{"on":"create","class":"terminal","message":"`+quotaError+`"}}}`),
		child("server", `{"forProvider":{},"dependsOn":["widget/${self.metadata.name}-db"]}`),
	}, ",")))
	p.live(define("Shop", `{`+aWidget+`},{"apiVersion":"example.com/v1","kind":"Backend"}`,
		child("assets",
			`{"forProvider":{}}`)+
			`,{"id":"api","template":{"apiVersion":"example.com/v1","kind":"Backend",
				"metadata":{"name":"${self.metadata.name}-api"}}}`))
	shop = resource("example.com/v1", "Shop", "books", `{}`)
	server = widget("books-api-server", "{}")
	database = widget("books-api-db", "{}")
	p.apply(shop)
	p.await(database, health.Failing)
	eventually(p.t, "the server waits", func() bool {
		return strings.Contains(p.get(server).GetStatus(), "WaitingForDependency")
	})
	return shop, server, database
}
