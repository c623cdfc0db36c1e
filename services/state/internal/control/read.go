package control

import (
	"context"
	"encoding/base64"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/internal/resource/limits"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/store/search"
)

const (
	defaultPageSize = 500
	// listBytes is the size after which a page takes no resources of further kinds.
	listBytes   = 512 << 10
	maxNotUsing = 100
)

// Get returns one resource.
func (s *Service) Get(ctx context.Context, c Caller, request *apiv1.GetRequest) (*apiv1.GetResponse, error) {
	requested, err := s.find(ctx, c, request.GetRef())
	if err != nil {
		return nil, err
	}
	kind, _, _ := key.Split(requested.key)
	if request.GetReveal() && kind == catalog.Secret {
		return s.reveal(ctx, c, requested)
	}
	if c.OnlyNode() != "" && (kind == catalog.Secret || kind == catalog.ConfigMap) {
		return s.getForPod(ctx, c, requested)
	}
	if err := requested.caller.Check(identity.Read, requested.key); err != nil {
		return nil, err
	}
	r, err := s.Store.Get(ctx, requested.key)
	if err != nil {
		return nil, err
	}
	if !requested.isVisible(r) {
		return nil, requested.notFound()
	}
	return &apiv1.GetResponse{Resource: r.GetResource()}, nil
}

// getForPod returns to a node a ConfigMap, or a Secret without its values, that one of its Pods uses.
func (s *Service) getForPod(ctx context.Context, c Caller, requested requestedResource) (*apiv1.GetResponse, error) {
	response := &apiv1.GetResponse{}
	return response, s.Store.View(ctx, store.Needs{Keys: []string{requested.key}}, func(tx *store.Tx) error {
		if err := c.rules(tx).UsedByOwnPod(identity.Read, requested.key); err != nil {
			return err
		}
		r := tx.Get(requested.key)
		if !requested.matches(r) {
			return requested.notFound()
		}
		response.Resource = r.GetResource()
		return nil
	})
}

// List returns a page of resources. Pages are not read from one snapshot. The cursor is taken before the first page, so
// a watch from it sees every change that was made meanwhile.
func (s *Service) List(ctx context.Context, c Caller, request *apiv1.ListRequest) (*apiv1.ListResponse, error) {
	size, err := pageSize(request.GetPageSize())
	if err != nil {
		return nil, err
	}
	cursor, after, err := s.listPosition(ctx, request.GetPageToken())
	if err != nil {
		return nil, err
	}
	kinds, selected, err := s.selection(ctx, c, request.GetSelector())
	if err != nil {
		return nil, err
	}
	within, err := s.listFilters(ctx, c, request)
	if err != nil {
		return nil, err
	}
	within.Labels, within.Name = selected.requiredLabels(), selected.fields.Equalities()[nameField]
	response := &apiv1.ListResponse{Cursor: cursor}
	selected.supporting = request.Supporting
	listed := selected.kinds(kinds)
	if spelling, name, hasKind := strings.Cut(within.NameContains, "/"); hasKind {
		candidates := kinds.Candidates(spelling)
		within.NameContains = name
		listed = slices.DeleteFunc(listed, func(k *catalog.Kind) bool { return !slices.Contains(candidates, k) })
	}
	if len(listed) > 1 {
		used, err := s.Store.KindsInUse(ctx)
		if err != nil {
			return nil, err
		}
		listed = slices.DeleteFunc(listed, func(k *catalog.Kind) bool { return !used[k.Name] })
	}
	prefixes := selected.prefixes(listed)
	counted := search.CountQuery{Range: within, Prefixes: prefixes, Fields: selected.fields}
	counted.After, counted.Limit = after, size
	for _, prefix := range prefixes {
		if after > prefix && !strings.HasPrefix(after, prefix) {
			continue
		}
		more := size == 0 || proto.Size(response) > listBytes
		var records []*store.Record
		if !more {
			within.Prefix, within.After, within.Limit = prefix, after, size
			records, more, err = s.Store.Search.Page(ctx, within)
			if err != nil {
				return nil, err
			}
		}
		for _, r := range records {
			after = r.Key()
			size--
			if selected.matchesKey(after) && selected.caller.Sees(r.GetResource()) &&
				selected.labels.Matches(r.Meta().GetLabels()) {
				response.Resources = append(response.Resources, r.GetResource())
			}
		}
		if more {
			response.NextPageToken = pageToken(cursor, after)
			break
		}
	}
	if request.GetCount() {
		response.Matches, err = s.matches(ctx, counted, response)
	}
	return response, err
}

func pageToken(cursor, after string) string {
	return base64.RawURLEncoding.EncodeToString([]byte(cursor + " " + after))
}

// matches counts the resources that match a list. It queries the store only if the page is not the whole list.
func (s *Service) matches(
	ctx context.Context, counted search.CountQuery, page *apiv1.ListResponse,
) (*apiv1.Matches, error) {
	if counted.After == "" && page.GetNextPageToken() == "" {
		return &apiv1.Matches{Total: int64(len(page.GetResources()))}, nil
	}
	place, err := s.Store.Search.Count(ctx, counted)
	matches := &apiv1.Matches{Total: place.Total, Before: place.Before}
	if place.PreviousAfter != "" {
		matches.PreviousPageToken = pageToken(page.GetCursor(), place.PreviousAfter)
	}
	return matches, err
}

func (s *Service) listFilters(ctx context.Context, c Caller, request *apiv1.ListRequest) (search.Range, error) {
	r := search.Range{NameContains: strings.ToLower(request.GetNameContains()), Health: request.GetHealth()}
	if strings.ContainsRune(r.NameContains, 0) {
		return r, fault.New(fault.Invalid, "name_contains must not hold a NUL")
	}
	if _, known := apiv1.Health_name[int32(r.Health)]; !known {
		return r, fault.New(fault.Invalid, "health %d is not one that this server knows", r.Health)
	}
	if given := request.GetCondition(); given != "" {
		conditionType, value, _ := strings.Cut(given, "=")
		r.Condition = search.ConditionWord(strings.TrimSpace(conditionType), strings.TrimSpace(value))
		if r.Condition == "" {
			return r, fault.New(fault.Invalid, "the condition %q is not like Ready=False or Synced=ReconcileError", given)
		}
	}
	if len(request.GetNotUsing()) > maxNotUsing {
		return r, fault.New(fault.LimitExceeded, "not_using names more than %d resources, which is the limit", maxNotUsing)
	}
	for _, ref := range request.GetNotUsing() {
		requested, err := s.find(ctx, c, ref)
		if err != nil {
			return r, err
		}
		r.NotUsing = append(r.NotUsing, requested.key)
	}
	if request.GetUsing() != nil {
		requested, err := s.find(ctx, c, request.GetUsing())
		r.Using = requested.key
		return r, err
	}
	return r, nil
}

func (s *Service) selection(ctx context.Context, c Caller, given *apiv1.Selector) (*catalog.Catalog, selection, error) {
	kinds, err := s.kindsForNames(ctx)
	if err != nil {
		return nil, selection{}, err
	}
	selected, err := parseSelector(kinds, given)
	if err == nil {
		err = selected.restrictTo(kinds, c)
	}
	return kinds, selected, err
}

func (s *Service) listPosition(ctx context.Context, token string) (cursor, after string, err error) {
	if token == "" {
		head, err := s.Store.Head(ctx)
		return s.Store.Version(head), "", err
	}
	decoded, err := base64.RawURLEncoding.DecodeString(token)
	cursor, after, ok := strings.Cut(string(decoded), " ")
	if err != nil || !ok || strings.ContainsFunc(after, func(c rune) bool { return c <= ' ' || c > '~' }) {
		return "", "", fault.New(fault.Invalid, "page_token is not one that List returned")
	}
	_, err = s.Store.ParseVersion(cursor)
	return cursor, after, err
}

func pageSize(asked int32) (int, error) {
	switch {
	case asked < 0:
		return 0, fault.New(fault.Invalid, "page_size must not be negative")
	case asked > limits.PageSize:
		return 0, fault.New(fault.LimitExceeded, "page_size %d is past the limit of 1,000 for a page", asked)
	case asked == 0:
		return defaultPageSize, nil
	default:
		return int(asked), nil
	}
}

// ListKinds returns the registered kinds.
func (s *Service) ListKinds(
	ctx context.Context, c Caller, request *apiv1.ListKindsRequest,
) (*apiv1.ListKindsResponse, error) {
	kinds, err := s.kindsForNames(ctx)
	if err != nil {
		return nil, err
	}
	// Every caller may list all kinds, because a client needs them to resolve a name.
	selected, err := parseSelector(kinds, &apiv1.Selector{Kind: request.GetKind()})
	if err != nil {
		return nil, err
	}
	response := &apiv1.ListKindsResponse{}
	for _, k := range selected.kinds(kinds) {
		kind := proto.CloneOf(k.Record.GetKind())
		if !request.GetIncludeSchemas() {
			kind.SpecSchema = ""
		} else if kind, err = k.Described(); err != nil {
			return nil, fault.New(fault.Invalid, "the kind %s is broken: %v", k.Name, err)
		}
		kind.Aliases = k.Aliases()
		response.Kinds = append(response.Kinds, kind)
	}
	return response, nil
}
