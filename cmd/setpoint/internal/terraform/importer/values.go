package importer

import (
	"crypto/sha1"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/terraform/tfconfig"
	"github.com/setpoint/setpoint/internal/platform/mask"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/services/providers/terraform/exchange"
)

// declaration builds the forProvider of one instance. It walks the state's values together with what is given for
// them, which is what the configuration sets, or else the least that the plugin needs.
type declaration struct {
	*importer
	in *instance
	// uses has the instances that its values come from, and is true for those that a reference leads to.
	uses map[*instance]bool
}

// place is where a value is.
type place struct {
	// steps has the plugin's names, and fields the manifest's.
	steps, fields []string
	// These are set within a member that they are set for, and credential for a value that is named like one.
	secret, hidden, payload, credential bool
}

func (at place) member(m *exchange.Member) place {
	at.steps, at.fields = below(at.steps, m.Name), below(at.fields, m.Field)
	at.secret, at.hidden, at.payload = at.secret || m.Secret, at.hidden || m.Hidden, at.payload || m.Payload
	return at
}

func (at place) element(key string) place {
	at.steps, at.fields = below(at.steps, key), below(at.fields, key)
	return at
}

func (at place) String() string { return strings.Join(at.steps, ".") }

func (d *declaration) value(n *exchange.Node, state, given any, at place) any {
	if typed, _ := state.(map[string]any); n.Dynamic && typed["type"] != nil {
		n, state = &exchange.Node{}, typed["value"]
	}
	element := n.Element
	if element == nil {
		element = &exchange.Node{}
	}
	switch state := state.(type) {
	case map[string]any:
		if n.Members != nil {
			return d.members(n, state, given, at)
		}
		return d.entries(element, state, given, at)
	case []any:
		list := make([]any, len(state))
		counterpart := d.pairing(given)
		for i, v := range state {
			list[i] = d.value(element, v, counterpart(i, v), at.element(strconv.Itoa(i)))
		}
		return list
	case string:
		return d.text(state, given, at)
	case json.Number:
		return d.number(state, given, at)
	default:
		return state
	}
}

func (d *declaration) members(n *exchange.Node, state map[string]any, given any, at place) map[string]any {
	set, known := given.(map[string]any)
	top := len(at.steps) == 0
	object := map[string]any{}
	for _, m := range n.Members {
		v, wanted, inner := state[m.Name], set[m.Name], at.member(m)
		if !known {
			wanted = tfconfig.Unknown{}
		}
		// The least configuration has an empty list for a block that it leaves out.
		if d.in.block == nil && m.Block && m.Element != nil && isBlank(wanted, false) {
			wanted = nil
		}
		inner.credential = inner.hidden && isCredential(m.Name, state)
		required := m.Required || top && slices.Contains(d.in.kind.Identity, m.Name)
		switch {
		case top && m.Name == d.in.kind.Name:
			d.dependOnSourcesOf(wanted)
			d.noteIfShown(inner)
		case wanted == nil && !required:
		case !m.Settable && known && !isUnknown(wanted):
			d.note(d.in.Resource.Block(), "%s is not declared, since the kind %s has no such field", inner, d.in.kind.spelling)
		case !m.Settable:
		case m.WriteOnly && known:
			object[m.Field] = d.writeOnly(wanted, inner)
		case v == nil && !isUnknown(wanted) && !isBlank(wanted, true):
			d.noteDifference(inner)
		// A value that may not have been set at all is left out if it is what a plugin stores for one that was not.
		case v == nil, !required && (isUnknown(wanted) || d.in.block == nil && m.Block) && isBlank(v, top):
		default:
			object[m.Field] = d.value(&m.Node, v, wanted, inner)
		}
	}
	return object
}

// isBlank reports whether a value is empty or zero. False counts only at the top level, where Setpoint leaves an
// attribute that is not declared as it is. Within a block it would get its default.
func isBlank(v any, top bool) bool {
	switch v := v.(type) {
	case []any:
		return len(v) == 0
	case map[string]any:
		return len(v) == 0
	default:
		return v == nil || v == "" || v == json.Number("0") || v == false && top
	}
}

func (d *declaration) entries(element *exchange.Node, state map[string]any, given any, at place) map[string]any {
	set, _ := given.(map[string]any)
	for key, v := range set {
		if state[key] == nil && !isUnknown(v) && !isBlank(v, true) {
			d.noteDifference(at)
		}
	}
	object := map[string]any{}
	for _, key := range slices.Sorted(maps.Keys(state)) {
		v, isSet := set[key]
		if !isSet {
			v = tfconfig.Unknown{}
		}
		inner := at.element(key)
		inner.credential = at.hidden && credentialName.MatchString(key)
		object[key] = d.value(element, state[key], v, inner)
	}
	return object
}

// pairing returns a function that finds what is given for an element of a list in the state. A set there has another
// order than in the configuration.
func (d *declaration) pairing(given any) func(index int, state any) any {
	list, _ := given.([]any)
	plain, _ := d.placeholders.plainValue(list).([]any)
	byText := map[string]any{}
	for i, v := range plain {
		if isPrimitive(v) {
			byText[fmt.Sprint(v)] = list[i]
		}
	}
	return func(index int, state any) any {
		best, bestScore := any(tfconfig.Unknown{}), -1<<31
		if isPrimitive(state) {
			if v, found := byText[fmt.Sprint(state)]; found {
				return v
			}
			return best
		}
		for i, v := range plain {
			if score := similarity(state, v); score > bestScore || score == bestScore && i == index {
				best, bestScore = list[i], score
			}
		}
		return best
	}
}

func isPrimitive(v any) bool {
	switch v.(type) {
	case string, json.Number, bool:
		return true
	default:
		return false
	}
}

// similarity counts the given values that a value in the state has, less those that it lacks.
func similarity(state, given any) (score int) {
	switch given := given.(type) {
	case nil, tfconfig.Unknown:
	case map[string]any:
		object, _ := state.(map[string]any)
		for name, member := range given {
			score += similarity(object[name], member)
		}
	case []any:
		list, _ := state.([]any)
		for _, element := range given {
			best := -1
			for _, candidate := range list {
				best = max(best, similarity(candidate, element))
			}
			score += best
		}
	default:
		if score = -1; fmt.Sprint(state) == fmt.Sprint(given) {
			score = 1
		}
	}
	return score
}

func (d *declaration) number(state json.Number, given any, at place) any {
	d.dependOnSourcesOf(given)
	d.noteIfShown(at)
	template, _ := given.(string)
	if only := d.placeholders.only(template); only != nil && only.value == state {
		e := &expression{importer: d.importer, user: d.in}
		return d.use(e, e.text(template, true))
	}
	if number, isNumber := given.(json.Number); isNumber && number != state {
		d.noteDifference(at)
	}
	return state
}

func (d *declaration) text(state string, given any, at place) any {
	d.dependOnSourcesOf(given)
	template, isText := given.(string)
	plain := d.placeholders.Plain(template)
	if isText && state == fmt.Sprintf("%x", sha1.Sum([]byte(plain))) {
		// Some plugins keep only the hash of a long value, such as a boot script.
		state = plain
	}
	// Only a configuration can show that the text of an environment or a script has no secret in it.
	vouchedFor := at.payload && !at.credential && isText && d.in.block != nil
	secret := at.secret || state != "" && (at.hidden && !vouchedFor || d.in.isMarked(at.steps) ||
		d.containsSecret(d.in, state) || mask.URLs(state) != state)
	isIdentity := slices.Contains(d.in.kind.Identity, at.steps[0])

	if template, agrees := d.placeholders.agreeing(template, state); isText && agrees {
		e := &expression{importer: d.importer, user: d.in}
		built := e.text(template, false)
		hasSecret := len(e.secretSources) > 0
		if !e.exposesSecret && (hasSecret && !isIdentity || !hasSecret && !secret) {
			d.noteIfRelative(state, at)
			return d.use(e, built)
		}
		secret = secret || e.exposesSecret
	} else if isText && plain != state && plain == template && !json.Valid([]byte(state)) {
		d.noteDifference(at)
	}
	switch secret = secret || state != "" && d.comesFromSecret(given); {
	case secret && isIdentity:
		d.noteShown(at)
	case secret:
		return d.keepSecret(state, at)
	}
	d.noteIfRelative(state, at)
	return state
}

// use records the references in an expression that is used, and returns its value.
func (d *declaration) use(e *expression, built any) any {
	for _, source := range e.sources {
		d.uses[source] = true
		d.include(source)
	}
	for _, source := range e.secretSources {
		source.sharesSecrets = true
	}
	return built
}

// dependOnSourcesOf records the instances that a value comes from, whether or not it becomes a reference.
func (d *declaration) dependOnSourcesOf(given any) {
	for _, p := range d.placeholders.within(given) {
		if _, known := d.uses[p.source]; !known && p.source != nil && p.source != d.in {
			d.uses[p.source] = false
		}
	}
}

// keepSecret puts a value in the instance's own Secret, and returns the reference to it.
func (d *declaration) keepSecret(value string, at place) map[string]any {
	key := secretKey(at.fields)
	if other, taken := d.in.secretValues[key]; taken && other != value {
		key += "-" + digest(at.String())
	}
	d.in.secretValues[key] = value
	return fromSecret(d.in.secretName(valuesSecret), key)
}

// writeOnly returns the value of an attribute that no state has.
func (d *declaration) writeOnly(given any, at place) any {
	if template, isText := given.(string); isText {
		return d.text(d.placeholders.Plain(template), template, at)
	}
	name, key := d.in.secretName(suppliedSecret), secretKey(at.fields)
	d.note(d.in.Address(), "%s is write-only, so the state does not have it; the resource waits until the Secret %s has "+
		"the value under the key %s", at, name, key)
	return fromSecret(name, key)
}

func (d *declaration) noteDifference(at place) {
	if d.in.block != nil && !d.in.block.IgnoreAll &&
		!slices.ContainsFunc(d.in.block.IgnoreChanges, func(path []string) bool { return path[0] == at.steps[0] }) {
		d.note(d.in.Address(), "the configuration and the state differ in %s; the manifest follows the state", at)
	}
}

func (d *declaration) noteIfShown(at place) {
	if d.in.isMarked(at.steps) {
		d.noteShown(at)
	}
}

func (d *declaration) noteShown(at place) {
	d.note(d.in.Address(), "%s is sensitive and is in the manifest, because a number, or a value that says where the "+
		"external resource is, cannot come from a Secret", at)
}

func (d *declaration) noteIfRelative(value string, at place) {
	isPath := at.String() == "filename" || at.String() == "source" && strings.HasPrefix(value, ".")
	if isPath && value != "" && !filepath.IsAbs(value) {
		d.note(d.in.Resource.Block(), "%s is a relative path, which the bridge looks for in its own working folder", at)
	}
}

// given returns what is given for the attributes of an instance.
func (im *importer) given(in *instance) map[string]any {
	if in.block != nil {
		given, _ := im.evaluator.evaluate(in.block, in.Resource.Path, in.Key, in.kind.Type)
		return given
	}
	if im.config != nil {
		im.note(in.Resource.Block(), "the configuration does not have it, so it declares the least that the plugin needs")
	}
	least, _ := jsondoc.ParseObject(string(in.converted.Least)) // The bridge has encoded it.
	if in.converted.Refusal == "" {
		return least
	}
	// The version of a write-only value shows that the configuration had one.
	explained := false
	for _, m := range in.kind.Type.Members {
		if version := in.attributes[m.Name+"_version"]; m.WriteOnly && !isBlank(version, true) {
			least[m.Name], least[m.Name+"_version"], explained = tfconfig.Unknown{}, version, true
		}
	}
	if !explained {
		im.note(in.Address(), "the plugin refuses what the state alone shows; complete its manifest, or import with "+
			"--config: %s", in.converted.Refusal)
	}
	return least
}
