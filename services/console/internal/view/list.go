package view

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/console/internal/cause"
)

const (
	listPath = "/resources"
	listRows = 50
	// listCalls limits the calls that fill one page, since the API may return short pages.
	listCalls = 10
	// From manyMatches on, a first page takes its count from the summary, which all viewers share.
	manyMatches = 1000
)

// Row is a resource in a table.
type Row struct {
	Name            Name
	UID             string
	Health          Health
	Reason, Message string
	Created         time.Time
	// Users is set for a ProviderConfig on the overview.
	Users Users
}

func rows(resources []*apiv1.Resource) []Row {
	all := make([]Row, len(resources))
	for i, r := range resources {
		s := cause.StateOf(r)
		all[i] = Row{
			Name: nameOf(r), UID: r.GetMetadata().GetUid(), Health: healthOf(s.Health), Reason: s.Reason, Message: s.Message,
			Created: r.GetMetadata().GetCreationTimestamp().AsTime(),
		}
	}
	return all
}

// Label is a label, with a link to all resources that have it.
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
	// Healths links to this list filtered by each health. Its counts consider only kind and namespace, and
	// are valid only if Counted is true.
	Healths Tally
	Counted bool
	Rows    []Row
	// Matches counts the rows of all pages, and Before those of the earlier ones.
	Matches, Before int64
	// Problem says what is wrong with the filter.
	Problem string
	// These are empty where there is no such page. FirstURL is also empty where it is PreviousURL.
	FirstURL, PreviousURL, NextURL string
}

// Title names the page.
func (List) Title() string { return "Resources" }

// First is the number of the page's first row among the matches.
func (l List) First() int64 { return l.Before + 1 }

// Last is the number of the page's last row.
func (l List) Last() int64 { return l.Before + int64(len(l.Rows)) }

// List reads a page of resources.
func (s Source) List(ctx context.Context, f Filter) (List, error) {
	l, err := s.choices(ctx, f)
	if err != nil {
		return l, err
	}
	request, problem := f.request()
	l.Problem = problem
	if problem != "" {
		return l, nil
	}
	err = s.fill(ctx, &l, request)
	if err == nil && l.Matches == 0 {
		l.Problem, err = s.checkCondition(ctx, f.Condition)
	}
	if errors.Is(err, client.ErrInvalid) || errors.Is(err, client.ErrPermissionDenied) ||
		errors.Is(err, client.ErrCursorExpired) {
		l.Problem = err.Error()
		err = nil
	}
	return l, err
}

func (s Source) fill(ctx context.Context, l *List, request *apiv1.ListRequest) error {
	summarised := l.Healths.count(request.GetHealth())
	request.Count = !l.Counted || request.GetPageToken() != "" || summarised < manyMatches
	matches := &apiv1.Matches{Total: summarised}
	for range listCalls {
		request.PageSize = int32(listRows - len(l.Rows))
		page, err := s.API.List(ctx, request)
		if err != nil {
			return err
		}
		if request.GetCount() {
			matches = page.GetMatches()
			request.Count = false
		}
		l.Rows = append(l.Rows, rows(page.GetResources())...)
		request.PageToken = page.GetNextPageToken()
		if request.GetPageToken() == "" || len(l.Rows) == listRows {
			break
		}
	}
	l.Before = matches.GetBefore()
	l.Matches = max(matches.GetTotal(), l.Last())
	// The API's last page may be empty.
	if request.GetPageToken() == "" {
		l.Matches = l.Last()
	} else if l.Last() < l.Matches {
		l.NextURL = l.Filter.pageURL(request.GetPageToken())
	}
	if l.Before > 0 {
		l.PreviousURL = l.Filter.pageURL(matches.GetPreviousPageToken())
	}
	if matches.GetPreviousPageToken() != "" {
		l.FirstURL = l.Filter.pageURL("")
	}
	return nil
}

// summary counts the resources of a Filter's kinds.
func (s Source) summary(ctx context.Context, kinds string) (*apiv1.GetSummaryResponse, error) {
	kind, supporting := Filter{Kind: kinds}.kinds()
	return s.API.GetSummary(ctx, &apiv1.GetSummaryRequest{Kind: kind, Supporting: supporting})
}

// choices reads everything on the list page except its rows.
func (s Source) choices(ctx context.Context, f Filter) (List, error) {
	summary, err := s.summary(ctx, "")
	if err != nil {
		return List{}, err
	}
	l := List{Filter: f, Counted: f.Search+f.Labels+f.Condition+f.Using == ""}
	l.Kinds = append([]Tally{
		{Label: "Your resources", Filter: Filter{Kind: ownKinds}},
		{Label: "Managed resources", Filter: Filter{Kind: managedKinds}},
		{Label: supportingLabel, Filter: Filter{Kind: supportingKinds}},
	}, tallies(summary.GetCounts(), byKind)...)
	l.Namespaces = tallies(summary.GetCounts(), byNamespace)
	if f.Kind != "" && !slices.ContainsFunc(l.Kinds, func(t Tally) bool { return t.Filter.Kind == f.Kind }) {
		l.Kinds = append(l.Kinds, Tally{Label: f.Kind, Filter: Filter{Kind: f.Kind}})
		l.Counted = false
	}
	if f.Namespace != "" && !slices.ContainsFunc(l.Namespaces, func(t Tally) bool { return t.Label == f.Namespace }) {
		l.Namespaces = append(l.Namespaces, Tally{Label: f.Namespace})
	}
	if f.severalKinds() {
		summary, err = s.summary(ctx, f.Kind)
	}
	for _, c := range summary.GetCounts() {
		ofKind := f.Kind == "" || f.severalKinds() || f.Kind == qualified(c.GetKind())
		if ofKind && (f.Namespace == "" || f.Namespace == c.GetNamespace()) {
			l.Healths.add(c)
		}
	}
	f.Page, f.Health = "", ""
	l.Healths.Filter = f
	return l, err
}
