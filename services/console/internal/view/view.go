// Package view reads from the API the data that each page shows. It builds URLs, but no HTML.
package view

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/setpoint/setpoint/internal/present/relations"
	"github.com/setpoint/setpoint/internal/resource/health"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// Source is the API as one viewer sees it.
type Source struct {
	API *client.Client
	// CSRFToken goes into the viewer's forms.
	CSRFToken string
	// TraceURL is Jaeger's base URL, or "".
	TraceURL string
}

// NoNamespace takes the place of the namespace in the path of a cluster-scoped resource.
const NoNamespace = "-"

const configKind = "providerconfig"

// Name names a resource, which need not exist.
type Name struct {
	// Kind is never ambiguous: "role.postgres.setpoint.dev", "secret.core".
	Kind, Namespace, Name string
}

func nameOf(r *apiv1.Resource) Name { return nameOfRef(manifest.Ref(r)) }

func nameOfRef(ref *apiv1.ResourceRef) Name {
	return Name{qualified(ref.GetKind()), ref.GetNamespace(), ref.GetName()}
}

func nameOfLink(l relations.Link) Name {
	if l.Missing != nil {
		return nameOfRef(l.Missing)
	}
	return nameOf(l.Resource)
}

// qualified adds the core group, which the API leaves out of its answers.
func qualified(kind string) string {
	if strings.Contains(kind, ".") {
		return kind
	}
	return kind + "." + manifest.CoreGroup
}

func splitKind(kind string) (word, group string) {
	word, group, _ = strings.Cut(kind, ".")
	return word, group
}

// Ref is the name as the API takes it.
func (n Name) Ref() *apiv1.ResourceRef {
	return &apiv1.ResourceRef{Kind: n.Kind, Namespace: n.Namespace, Name: n.Name}
}

// ShortKind returns the kind without its group.
func (n Name) ShortKind() string { return manifest.ShortKind(n.Kind) }

// ConfigOf returns "postgres" for a ProviderConfig of that provider, and "" for any other kind.
// Every provider has one, and most are named "default".
func (n Name) ConfigOf() string {
	word, group := splitKind(n.Kind)
	if word != configKind {
		return ""
	}
	provider, _, _ := strings.Cut(group, ".")
	return provider
}

// String returns "role/app".
func (n Name) String() string { return n.ShortKind() + "/" + n.Name }

// URL is the path of the resource's page.
func (n Name) URL() string {
	namespace := cmp.Or(n.Namespace, NoNamespace)
	return listPath + "/" + url.PathEscape(n.Kind) + "/" + url.PathEscape(namespace) + "/" + url.PathEscape(n.Name)
}

// TabURL returns the path of one of the resource's pages. An empty tab is the summary.
func (n Name) TabURL(tab string) string {
	if tab == "" {
		return n.URL()
	}
	return n.URL() + "/" + tab
}

// KindURL returns the URL of the list of all resources of this kind.
func (n Name) KindURL() string { return Filter{Kind: n.Kind}.URL() }

// NamespaceURL returns the URL of the list of all resources in this namespace.
func (n Name) NamespaceURL() string { return Filter{Namespace: n.Namespace}.URL() }

// Health is the name of a health, which also names its icon and its colour.
type Health string

func healthOf(h apiv1.Health) Health { return Health(health.Name(h)) }

// Label is the name with a capital.
func (h Health) Label() string { return strings.ToUpper(string(h[:1])) + string(h[1:]) }
