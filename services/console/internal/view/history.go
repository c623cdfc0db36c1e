package view

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strings"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/console/internal/fields"
)

// History is the page of a resource's generations, newest first.
type History struct {
	Heading
	Generations []Generation
}

// Generation is one version of a resource's spec.
type Generation struct {
	*apiv1.Generation
	Current bool
	// Restorable says that the viewer may roll back to it, and that this would change the spec.
	Restorable bool

	latest string
}

// Excerpt is the start of a list of changes, and the number of those that are left out.
type Excerpt[T any] struct {
	Rows    []T
	Omitted int64
}

func excerptOf[T any](all []T) Excerpt[T] {
	const most = 100
	return Excerpt[T]{all[:min(len(all), most)], int64(max(len(all)-most, 0))}
}

// Changed returns what it changed.
func (g Generation) Changed() Excerpt[*apiv1.FieldChange] { return excerptOf(g.GetChanges()) }

// Restored returns what a rollback to it would change in the spec.
func (g Generation) Restored() Excerpt[fields.Row] {
	return excerptOf(fields.Between(g.latest, g.GetSpec()))
}

// Indented returns the spec as indented JSON, truncated if it is long.
func (g Generation) Indented() string {
	const most = 16 << 10
	var b bytes.Buffer
	_ = json.Indent(&b, []byte(g.GetSpec()), "", "  ") // The server has checked it.
	if b.Len() > most {
		return strings.ToValidUTF8(b.String()[:most], "") + "…"
	}
	return b.String()
}

// History reads the page of a resource's generations.
func (s Source) History(ctx context.Context, name Name) (v History, err error) {
	if v.Heading, err = s.heading(ctx, name, "history"); err != nil {
		return v, err
	}
	response, err := s.API.ListHistory(ctx, &apiv1.ListHistoryRequest{Ref: v.ref()})
	all := response.GetGenerations()
	for i, g := range slices.Backward(all) {
		latest := all[len(all)-1].GetSpec()
		v.Generations = append(v.Generations, Generation{
			Generation: g, Current: i == len(all)-1, latest: latest,
			Restorable: v.Actions.GetRollback() && g.GetSpec() != latest,
		})
	}
	return v, err
}
