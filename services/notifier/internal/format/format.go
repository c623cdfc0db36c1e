// Package format turns a message into the body of a webhook request.
package format

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/setpoint/setpoint/internal/platform/mask"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/services/notifier/internal/digest"
)

// Source is the Notifier that sends a message.
type Source struct {
	Namespace, Name string
	// Format is "slack" or "cloudevents".
	Format string
	// ConsoleURL is the base of the links. If it is empty, there are none.
	ConsoleURL string
	// Secrets are masked wherever a cause quotes one.
	Secrets []string
}

// Body returns a request's body and its content type.
func (s Source) Body(m digest.Message) (body []byte, contentType string, err error) {
	m.Resources = slices.Clone(m.Resources)
	for i, r := range m.Resources {
		m.Resources[i].Message = mask.Text(r.Message, s.Secrets)
	}
	switch s.Format {
	case "slack":
		body, err = json.Marshal(slackMessage{Text: s.slackText(m), Parse: "none"})
		return body, "application/json", err
	case "cloudevents":
		body, err = json.Marshal(s.cloudEvent(m))
		return body, "application/cloudevents+json; charset=utf-8", err
	default:
		return nil, "", fmt.Errorf("this version of the notifier service lacks the format %q", s.Format)
	}
}

func (s Source) link(path string, query url.Values) string {
	if s.ConsoleURL == "" {
		return ""
	}
	return strings.TrimSuffix(s.ConsoleURL, "/") + (&url.URL{Path: path, RawQuery: query.Encode()}).String()
}

// resourceLink returns the address of a resource's page in the console.
func (s Source) resourceLink(r digest.Resource) string {
	kind := r.Kind
	if !strings.Contains(kind, ".") {
		kind += "." + manifest.CoreGroup
	}
	return s.link("/resources/"+kind+"/"+s.Namespace+"/"+r.Name, nil)
}

// listLink returns the address of the console's page that shows all the resources of a message.
func (s Source) listLink(event digest.Event) string {
	switch event {
	case digest.AwaitingApproval:
		return s.link("/approvals", nil)
	case digest.Failing, digest.Missing:
		return s.link("/resources", url.Values{"namespace": {s.Namespace}, "health": {"failing"}})
	default:
		return s.link("/resources", url.Values{"namespace": {s.Namespace}})
	}
}

func shortName(r digest.Resource) string { return manifest.ShortKind(r.Kind) + "/" + r.Name }

// cloudEvent is an event of CloudEvents 1.0 in its JSON format.
type cloudEvent struct {
	SpecVersion     string    `json:"specversion"`
	ID              string    `json:"id"`
	Source          string    `json:"source"`
	Type            string    `json:"type"`
	Subject         string    `json:"subject,omitempty"`
	Time            time.Time `json:"time"`
	DataContentType string    `json:"datacontenttype"`
	Data            eventData `json:"data"`
}

type eventData struct {
	Event     digest.Event     `json:"event"`
	Namespace string           `json:"namespace"`
	Count     int              `json:"count"`
	Resources []linkedResource `json:"resources"`
	Link      string           `json:"link,omitempty"`
}

type linkedResource struct {
	digest.Resource
	Link string `json:"link,omitempty"`
}

func (s Source) cloudEvent(m digest.Message) cloudEvent {
	event := cloudEvent{
		SpecVersion: "1.0", ID: m.ID, Source: "/namespaces/" + s.Namespace + "/notifiers/" + s.Name,
		Type: "dev.setpoint.resource." + string(m.Event), Time: m.Time, DataContentType: "application/json",
		Data: eventData{Event: m.Event, Namespace: s.Namespace, Count: m.Count, Link: s.listLink(m.Event)},
	}
	for _, r := range m.Resources {
		event.Data.Resources = append(event.Data.Resources, linkedResource{r, s.resourceLink(r)})
	}
	if m.Count == 1 {
		event.Subject = shortName(m.Resources[0])
	}
	return event
}
