package view

import (
	"context"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/health"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

const (
	shownConfigs  = 10
	shownFailures = 5
)

// Failures is the overview's sample of all that is failing.
type Failures struct {
	// Rows starts with the ProviderConfigs that cannot connect. Their resources have no rows.
	Rows []Row
	// Count and URL cover all failing resources. More is true if the rows do not account for all of them.
	Count int64
	URL   string
	More  bool
}

// Users are the failing resources of a ProviderConfig.
type Users struct {
	Count int64
	URL   string
}

func (s Source) failures(ctx context.Context, counts []*apiv1.HealthCount) (Failures, error) {
	failing := Filter{Health: health.Name(health.Failing)}
	f := Failures{Count: total(counts, failing).count(health.Failing), URL: failing.URL()}
	if f.Count == 0 {
		return f, nil
	}
	configs, err := s.failingConfigs(ctx)
	if err != nil {
		return f, err
	}
	request := &apiv1.ListRequest{Health: health.Failing}
	left := f.Count
	for _, config := range configs {
		request.NotUsing = append(request.NotUsing, config.Name.Ref())
		left -= 1 + config.Users.Count
	}
	f.Rows = configs
	// A resource with an error of its own says more than the parents that fail with it.
	for _, condition := range []string{status.Synced + "=" + status.False, ""} {
		if left <= 0 || len(f.Rows) == len(configs)+shownFailures {
			break
		}
		request.Condition = condition
		request.PageSize = int32(len(f.Rows) + shownFailures)
		page, err := s.API.List(ctx, request)
		if err != nil {
			return f, err
		}
		for _, row := range rows(page.GetResources()) {
			if !slices.ContainsFunc(f.Rows, row.repeats) && len(f.Rows) < len(configs)+shownFailures {
				f.Rows = append(f.Rows, row)
				left--
			}
		}
	}
	f.More = left > 0
	return f, nil
}

// repeats reports whether r is the row that is shown, or is a parent whose child fails with that
// ProviderConfig's error.
func (r Row) repeats(shown Row) bool {
	ofConfig := shown.Users.Count > 0 && r.Reason == status.ChildFailing && strings.Contains(r.Message, shown.Message)
	return r.UID == shown.UID || ofConfig
}

// failingConfigs returns the first ProviderConfigs that cannot connect, each with its Users.
func (s Source) failingConfigs(ctx context.Context) ([]Row, error) {
	request := &apiv1.ListRequest{NameContains: configKind + "/", Health: health.Failing, PageSize: shownConfigs}
	page, err := s.API.List(ctx, request)
	if err != nil {
		return nil, err
	}
	configs := rows(page.GetResources())
	for i, config := range configs {
		filter := usersOf(config.Name)
		filter.Health = health.Name(health.Failing)
		request := &apiv1.ListRequest{Using: config.Name.Ref(), Health: health.Failing, PageSize: 1, Count: true}
		users, err := s.API.List(ctx, request)
		if err != nil {
			return nil, err
		}
		configs[i].Users = Users{users.GetMatches().GetTotal(), filter.URL()}
	}
	return configs, nil
}
