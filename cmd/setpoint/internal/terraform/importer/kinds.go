package importer

import (
	"context"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/terraform/tfstate"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/exchange"
)

// kind is the kind that the bridge serves a type as. Its description is set once its instances have been converted.
type kind struct {
	exchange.Description
	served *apiv1.Kind
	// spelling is the shortest name that means only this kind.
	spelling string
}

type kinds struct {
	all []*apiv1.Kind
	// byType is keyed by the name of the type, with "data." before that of a data source.
	byType map[string]*apiv1.Kind
	used   map[string]*kind
}

func (im *importer) findKinds(ctx context.Context) error {
	listed, err := im.client.ListKinds(ctx, &apiv1.ListKindsRequest{})
	im.kinds = kinds{all: listed.GetKinds(), byType: map[string]*apiv1.Kind{}, used: map[string]*kind{}}
	for _, served := range listed.GetKinds() {
		if served.GetForeignType() != "" {
			im.kinds.byType[served.GetForeignType()] = served
		}
	}
	return err
}

// of returns the kind of a resource in the state, or nil.
func (k kinds) of(r *tfstate.Resource) *kind {
	name := strings.TrimSuffix(r.Local(), "."+r.Name)
	if served := k.byType[name]; served != nil && k.used[name] == nil {
		k.used[name] = &kind{served: served, spelling: k.spelling(served)}
	}
	return k.used[name]
}

// spelling returns a kind's name with as much of its group as sets it apart, such as bucket or role.iam.
func (k kinds) spelling(served *apiv1.Kind) string {
	word := strings.ToLower(served.GetKind())
	labels := strings.Split(served.GetGroup(), ".")
	isData := func(other *apiv1.Kind) bool { return strings.HasPrefix(other.GetForeignType(), "data.") }
	for count := range labels {
		prefix := strings.Join(labels[:count], ".")
		// A data source gives way to any other kind of its name.
		ambiguous := isData(served) && count < 2 || slices.ContainsFunc(k.all, func(other *apiv1.Kind) bool {
			return other != served && (strings.ToLower(other.GetKind()) == word || other.GetPlural() == word) &&
				(isData(served) || !isData(other)) && (count == 0 || strings.HasPrefix(other.GetGroup(), prefix+"."))
		})
		if !ambiguous {
			return strings.TrimSuffix(word+"."+prefix, ".")
		}
	}
	return word + "." + served.GetGroup()
}

// fullName returns the name by which the API knows the kind.
func (k *kind) fullName() string {
	return strings.ToLower(k.served.GetKind()) + "." + k.served.GetGroup()
}

func (k *kind) apiVersion() string { return k.served.GetGroup() + "/" + k.served.GetVersion() }
