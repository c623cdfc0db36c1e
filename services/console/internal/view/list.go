package view

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/setpoint/setpoint/internal/health"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/console/internal/cause"
)

const (
	listPath = "/resources"
	listRows = 50
	// listCalls bounds the search for a full page, since the API may return short ones.
	listCalls = 10
)

// Filter is all that picks a page of the list, and is what its URL holds.
type Filter struct {
	Search, Kind, Namespace, Labels, Health, Condition string
	// Page is a page token of the API.
	Page string
}

func (f *Filter) parameters() map[string]*string {
	return map[string]*string{
		"q": &f.Search, "kind": &f.Kind, "namespace": &f.Namespace, "labels": &f.Labels, "health": &f.Health, "condition": &f.Condition, "page": &f.Page,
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

// Row is a resource in a table.
type Row struct {
	Name            Name
	UID             string
	Health          Health
	Reason, Message string
	Created         time.Time
}

func rows(resources []*apiv1.Resource) []Row {
	all := make([]Row, len(resources))
	for i, r := range resources {
		s := cause.StateOf(r)
		all[i] = Row{nameOf(r), r.GetMetadata().GetUid(), healthOf(s.Health), s.Reason, s.Message, r.GetMetadata().GetCreationTimestamp().AsTime()}
	}
	return all
}

// Label is a label as a link to all that have it.
type Label struct{ Text, URL string }

func labels(set map[string]string) (all []Label) {
	for _, key := range slices.Sorted(maps.Keys(set)) {
		text := key + "=" + set[key]
		all = append(all, Label{text, Filter{Labels: text}.URL()})
	}
	return all
}

// List is a page of resources.
type List struct {
	Filter Filter
	// Kinds and Namespaces are the choices, which include the filter's own.
	Kinds, Namespaces []Tally
	// Healths links to this list with each health. Its counts go by kind and namespace alone,
	// and hold only if Counted.
	Healths Tally
	Counted bool
	Rows    []Row
	// Problem says what is wrong with the filter.
	Problem string
	// FirstURL and NextURL are empty on the first and the last page.
	FirstURL, NextURL string
}

// Title names the page.
func (List) Title() string { return "Resources" }

// List reads a page of resources.
func (s Source) List(ctx context.Context, f Filter) (List, error) {
	summary, err := s.API.GetSummary(ctx, &apiv1.GetSummaryRequest{})
	if err != nil {
		return List{}, err
	}
	l := choices(f, summary.GetCounts())
	request := &apiv1.ListRequest{
		Selector: &apiv1.Selector{Kind: f.Kind, Namespace: f.Namespace, Labels: f.Labels}, NameContains: f.Search, Condition: f.Condition, PageToken: f.Page,
	}
	if f.Namespace != "" {
		request.Selector.Fields = "metadata.namespace!=" // Kinds without a namespace would match any.
	}
	var known bool
	if request.Health, known = health.Parse(f.Health); !known && f.Health != "" {
		l.Problem = fmt.Sprintf("%q is not one of ready, converging, drifted, paused and failing", f.Health)
		return l, nil
	}
	err = s.fill(ctx, &l, request)
	if errors.Is(err, client.ErrInvalid) || errors.Is(err, client.ErrPermissionDenied) || errors.Is(err, client.ErrCursorExpired) {
		l.Problem, err = err.Error(), nil
	}
	return l, err
}

func (s Source) fill(ctx context.Context, l *List, request *apiv1.ListRequest) error {
	for range listCalls {
		request.PageSize = int32(listRows - len(l.Rows))
		page, err := s.API.List(ctx, request)
		if err != nil {
			return err
		}
		l.Rows, request.PageToken = append(l.Rows, rows(page.GetResources())...), page.GetNextPageToken()
		if request.GetPageToken() == "" {
			return nil
		}
		if len(l.Rows) == listRows {
			break
		}
	}
	next := l.Filter
	next.Page = request.GetPageToken()
	l.NextURL = next.URL()
	return nil
}

func choices(f Filter, counts []*apiv1.HealthCount) List {
	l := List{Filter: f, Kinds: tallies(counts, byKind), Namespaces: tallies(counts, byNamespace), Counted: f.Search+f.Labels+f.Condition == ""}
	if f.Kind != "" && !slices.ContainsFunc(l.Kinds, func(t Tally) bool { return t.Filter.Kind == f.Kind }) {
		l.Kinds, l.Counted = append(l.Kinds, Tally{Label: f.Kind, Filter: Filter{Kind: f.Kind}}), false
	}
	if f.Namespace != "" && !slices.ContainsFunc(l.Namespaces, func(t Tally) bool { return t.Label == f.Namespace }) {
		l.Namespaces = append(l.Namespaces, Tally{Label: f.Namespace})
	}
	for _, c := range counts {
		if (f.Kind == "" || f.Kind == qualified(c.GetKind())) && (f.Namespace == "" || f.Namespace == c.GetNamespace()) {
			l.Healths.add(c)
		}
	}
	if f.Page != "" {
		f.Page = ""
		l.FirstURL = f.URL()
	}
	f.Health = ""
	l.Healths.Filter = f
	return l
}
