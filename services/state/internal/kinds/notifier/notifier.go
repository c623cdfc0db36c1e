// Package notifier is the strategy for the built-in kind Notifier, and serves the protocol of the notifier service.
//
// The state service sends no notification itself. It shows that service what each Notifier selects, and keeps its
// progress. Nothing here runs in the commit of another resource.
package notifier

import (
	"encoding/json"
	"slices"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/reference"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/selector"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// kindName is the full name of the kind.
const kindName = "notifier." + catalog.OwnGroup

type spec struct {
	URL        catalog.Sensitive  `json:"url" setpoint:"required" description:"The webhook's URL. An admin must have allowed its host."`
	SigningKey *catalog.Sensitive `json:"signingKey" description:"The key with which each request is signed, as Standard Webhooks describes."`
	settings
}

// settings are the fields of a spec that are not references.
type settings struct {
	Format string   `json:"format" setpoint:"required" enum:"slack,cloudevents" description:"The format of the requests."`
	Events []string `json:"events" minItems:"1" enum:"Failing,AwaitingApproval,Missing,DriftRepaired,Recovered" description:"What to report. The default is everything."`
	Kinds  []string `json:"kinds" minItems:"1" maxItems:"200" description:"Report only resources of these kinds. Each is stored under its full name."`
	Labels string   `json:"labelSelector" maxLength:"4096" description:"Report only resources whose labels match, as in env=prod,tier!=web."`
}

func settingsOf(spec string) (s settings) {
	_ = json.Unmarshal([]byte(spec), &s) // It has passed its schema.
	return s
}

// Registration registers the kind.
func Registration() write.Registration {
	return write.Registration{
		Builtin: &catalog.Builtin{
			Kind: &apiv1.Kind{
				Group: catalog.OwnGroup, Version: "v1", Kind: "Notifier", Plural: "notifiers", Namespaced: true,
				Class:       apiv1.KindClass_KIND_CLASS_EXTERNAL,
				Description: "Reports the failures, holds, drift repairs and recoveries in its namespace to a webhook.",
				SpecSchema:  catalog.SchemaOf[spec](),
				Columns: []*apiv1.Column{
					{Name: "Format", Path: "spec.format"}, {Name: "Delivered", Path: "status." + lastDeliveryField},
				},
			},
			Supporting: true, LeavesName: true, NoController: true, TakesSecrets: true,
		},
		New: func() write.Strategy { return strategy{} },
	}
}

type strategy struct{ write.Defaults }

func (strategy) Check(c *admission.Checker) {
	s := settingsOf(c.Spec)
	if _, err := selector.Parse(s.Labels); err != nil {
		c.Refuse("spec.labelSelector", err.Error())
	}
	isProblem := func(event string) bool { return event != "Recovered" && event != "DriftRepaired" }
	if slices.Contains(s.Events, "Recovered") && !slices.ContainsFunc(s.Events, isProblem) {
		c.Refuse("spec.events", "Recovered only follows a reported problem; add Failing, AwaitingApproval or Missing")
	}
	doc, _ := jsondoc.ParseObject(c.Spec) // It has passed its schema.
	reference.Replace(doc, func(path string, r reference.Reference) (any, bool) {
		if r.Key == "" || !refersToSecret(c, r) {
			c.Refuse(fieldpath.Join("spec", path), "can take values only from the keys of Secrets, and not from "+r.From)
		}
		return nil, false
	})
	if s.Kinds != nil {
		doc["kinds"] = fullNames(c, s.Kinds)
		c.Spec = jsondoc.Encode(doc)
		c.Given = c.Spec
	}
}

func refersToSecret(c *admission.Checker, r reference.Reference) bool {
	for _, ref := range c.References {
		if kind, _, _ := key.Split(ref.GetKey()); ref.GetSpelling() == r.Spelling() {
			return kind == catalog.Secret
		}
	}
	return false
}

// fullNames resolves kinds once, so that a kind which is added later cannot change what a Notifier selects.
func fullNames(c *admission.Checker, spellings []string) (names []any) {
	for i, spelling := range spellings {
		switch kind, err := c.Kinds.Resolve(spelling); {
		case err != nil:
			c.Refuse(fieldpath.Index("spec.kinds", i), err.Error())
		case !kind.Namespaced():
			c.Refuse(fieldpath.Index("spec.kinds", i), "a "+kind.Title()+" is in no namespace, so no Notifier reports it")
		default:
			names = append(names, kind.Name)
		}
	}
	return names
}

// Prepare says what a new Notifier is waiting for.
func (strategy) Prepare(w *write.Writer, old, next *store.Record) error {
	if old == nil {
		var s status.Status
		s.Set(status.Condition{
			Type: status.Ready, Status: status.False, Reason: status.Creating,
			Message: "waiting for the notifier service; if none is running, an admin starts it with `setpoint serve notifier`",
		}, w.Now())
		next.Resource.Status = s.String()
	}
	return nil
}
