package view

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/health"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// The values of Filter.Kind that stand for several kinds. No kind has a hyphen.
const (
	managedKinds = "managed"
	// supportingKinds are Providers, Nodes, ProviderConfigs and Secrets, and ownKinds all the others.
	supportingKinds = "supporting-kinds"
	ownKinds        = "own-kinds"
)

// Filter selects a page of the resource list. It is stored in the page's URL.
type Filter struct {
	Search, Kind, Namespace, Labels, Health, Condition string
	// Using is KIND/NAMESPACE/NAME of a resource that the listed ones refer to.
	Using string
	// Page is a page token of the API.
	Page string
}

func (f *Filter) parameters() map[string]*string {
	return map[string]*string{
		"q": &f.Search, "kind": &f.Kind, "namespace": &f.Namespace, "labels": &f.Labels, "health": &f.Health,
		"condition": &f.Condition, "using": &f.Using, "page": &f.Page,
	}
}

// ParseFilter is the inverse of Filter.URL.
func ParseFilter(query url.Values) (f Filter) {
	for name, value := range f.parameters() {
		*value = strings.ToValidUTF8(strings.TrimSpace(query.Get(name)), "\uFFFD")
	}
	return f
}

// URL is the path and query of the list.
func (f Filter) URL() string {
	query := url.Values{}
	for name, value := range f.parameters() {
		if *value != "" {
			query.Set(name, *value)
		}
	}
	return (&url.URL{Path: listPath, RawQuery: query.Encode()}).String()
}

// Narrows reports whether the filter leaves anything out.
func (f Filter) Narrows() bool { return f != Filter{Page: f.Page} }

// Used is the resource that Using names.
func (f Filter) Used() Name {
	kind, rest, _ := strings.Cut(f.Using, "/")
	namespace, name, _ := strings.Cut(rest, "/")
	return Name{kind, namespace, name}
}

// usersOf returns the filter for the resources that refer to n.
func usersOf(n Name) Filter { return Filter{Using: n.Kind + "/" + n.Namespace + "/" + n.Name} }

func (f Filter) pageURL(token string) string {
	f.Page = token
	return f.URL()
}

// severalKinds reports whether Kind stands for more than one.
func (f Filter) severalKinds() bool {
	return f.Kind == managedKinds || f.Kind == supportingKinds || f.Kind == ownKinds
}

// kinds returns Kind as the API takes it.
func (f Filter) kinds() (kind string, supporting *bool) {
	if f.Kind == supportingKinds || f.Kind == ownKinds {
		return "", new(f.Kind == supportingKinds)
	}
	return f.Kind, nil
}

// request returns the API request for the filter, or says why the filter is invalid.
func (f Filter) request() (request *apiv1.ListRequest, problem string) {
	kind, supporting := f.kinds()
	request = &apiv1.ListRequest{
		Selector:   &apiv1.Selector{Kind: kind, Namespace: f.Namespace, Labels: f.Labels},
		Supporting: supporting, NameContains: f.Search, Condition: f.Condition, PageToken: f.Page,
	}
	if f.Namespace != "" {
		request.Selector.Fields = "metadata.namespace!=" // Kinds without a namespace would match any.
	}
	if f.Using != "" {
		if f.Used().Name == "" {
			return nil, fmt.Sprintf("%q is not like KIND/NAMESPACE/NAME", f.Using)
		}
		request.Using = f.Used().Ref()
	}
	var known bool
	request.Health, known = health.Parse(f.Health)
	if !known && f.Health != "" {
		return nil, fmt.Sprintf("%q is not one of ready, converging, drifted, paused and failing", f.Health)
	}
	return request, ""
}
