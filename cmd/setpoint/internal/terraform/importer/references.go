package importer

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/setpoint/setpoint/internal/platform/mask"
	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
)

var (
	invalidKeyCharacter = regexp.MustCompile(`[^A-Za-z0-9_.-]`)
	credentialName      = regexp.MustCompile(mask.CredentialName)
)

// secretKey returns the key of a Secret for the value at a path of fields. It is the same as in a connection secret.
func secretKey(fields []string) string {
	const maxKeyBytes = 200
	key := invalidKeyCharacter.ReplaceAllString(strings.Join(fields, "."), "_")
	return key[:min(len(key), maxKeyBytes)]
}

func fromSecret(name, key string) map[string]any {
	return map[string]any{"$from": "secret/" + name, "key": key}
}

// referenceTo returns a reference that gives the value of a placeholder, or nil if there can be none. It also reports
// whether the value is a secret.
func (im *importer) referenceTo(p *placeholder) (reference map[string]any, secret bool) {
	in := p.source
	if in == nil {
		return nil, true
	}
	text, isText := p.value.(string)
	secret = in.isMarked(p.steps) || im.containsSecret(in, text) || mask.URLs(text) != text
	if in.kind == nil {
		return nil, secret
	}
	path, n, v := "status.atProvider", in.kind.Type, any(in.attributes)
	var fields []string
	reachable := in.canBeImported() && !im.hidesAttribute(in, p.steps[0])
	for i, step := range p.steps {
		list, isList := v.([]any)
		object, _ := v.(map[string]any)
		m := n.Member(step)
		switch index, _ := strconv.Atoi(step); {
		case m != nil && m.Hidden:
			// A connection secret has one key for a whole hidden member.
			if i < len(p.steps)-1 || !isText || !in.canBeImported() || object[step] != p.value {
				return nil, true
			}
			return fromSecret(in.secretName(connectionSecret), secretKey(append(fields, m.Field))), true
		case m != nil:
			path, n, v, step = fieldpath.Key(path, m.Field), &m.Node, object[step], m.Field
		case n.Element != nil && isList && index < len(list) && !n.Set:
			path, n, v = fieldpath.Index(path, index), n.Element, list[index]
		case n.Element != nil && !isList:
			path, n, v = fieldpath.Key(path, step), n.Element, object[step]
		default:
			// The elements of a set have no lasting position.
			return nil, secret
		}
		fields = append(fields, step)
	}
	// An upgrade of the state may have changed the attribute.
	if !reachable || secret || jsondoc.Text(v) != jsondoc.Text(p.value) {
		return nil, secret
	}
	return map[string]any{"$from": in.spelling(), "path": path}, false
}

// comesFromSecret reports whether any of the values that something given is built from is a secret.
func (im *importer) comesFromSecret(given any) bool {
	return slices.ContainsFunc(im.placeholders.within(given), func(p *placeholder) bool {
		_, secret := im.referenceTo(p)
		return secret
	})
}

// hidesAttribute reports whether the status of an instance's resource will lack an attribute that the plugin shows.
// A field that takes any value from a Secret is hidden whole.
func (im *importer) hidesAttribute(in *instance, name string) (hidden bool) {
	eachString(in.attributes[name], []string{name}, func(steps []string, text string) {
		hidden = hidden || in.isMarked(steps) || im.containsSecret(in, text) || mask.URLs(text) != text
	})
	return hidden || slices.Contains(in.converted.Withheld, name)
}

// expression builds a $from, a $join or a $json from a value with placeholders.
type expression struct {
	*importer
	user *instance
	// sources has the instances that it refers to, and secretSources those whose connection secrets it does.
	sources, secretSources []*instance
	// exposesSecret says that it would have a secret as plain text, and so must not be used.
	exposesSecret bool
}

// text returns what gives a string. If typed is set, it may also give a number.
func (e *expression) text(template string, typed bool) any {
	var parts []any
	needsJoin := false
	for _, part := range e.placeholders.split(template) {
		var value any = part.text
		if part.placeholder != nil {
			value = e.placeholder(part.placeholder)
			_, isNumber := part.value.(json.Number)
			needsJoin = isNumber && !typed
		}
		if number, isNumber := value.(json.Number); isNumber && !typed {
			value = number.String()
		}
		text, isText := value.(string)
		e.exposesSecret = e.exposesSecret || isText && e.containsSecret(e.user, text)
		if len(parts) > 0 && isText {
			if before, follows := parts[len(parts)-1].(string); follows {
				parts[len(parts)-1] = before + text
				continue
			}
		}
		parts = append(parts, value)
	}
	if len(parts) == 0 {
		return ""
	}
	if _, isText := parts[0].(string); len(parts) == 1 && (isText || !needsJoin) {
		return parts[0]
	}
	return map[string]any{"$join": parts}
}

func (e *expression) placeholder(p *placeholder) any {
	if p.isJSON {
		return map[string]any{"$json": e.document(p.value)}
	}
	reference, secret := e.referenceTo(p)
	if reference == nil || p.source == e.user {
		e.exposesSecret = e.exposesSecret || secret
		return p.value
	}
	e.sources = append(e.sources, p.source)
	if secret {
		e.secretSources = append(e.secretSources, p.source)
	}
	return reference
}

// document returns the operand of a $json.
func (e *expression) document(v any) any {
	switch v := v.(type) {
	case string:
		return e.text(v, e.placeholders.only(v) != nil)
	case []any:
		list := make([]any, len(v))
		for i, element := range v {
			list[i] = e.document(element)
		}
		return list
	case map[string]any:
		object := make(map[string]any, len(v))
		for name, member := range v {
			name = e.placeholders.Plain(name)
			object[name] = e.document(member)
			text, _ := object[name].(string)
			e.exposesSecret = e.exposesSecret || text != "" && isCredential(name, v)
		}
		return object
	default:
		return v
	}
}

// isCredential reports whether a member of an object is named like a credential, or is the value of a pair that is.
func isCredential(name string, object map[string]any) bool {
	if name == "value" {
		return slices.ContainsFunc([]string{"name", "key"}, func(member string) bool {
			text, _ := object[member].(string)
			return credentialName.MatchString(text)
		})
	}
	return credentialName.MatchString(name)
}

// agreeing returns a template that gives the value of a string in the state, or false. A plugin or a target that has
// reformatted a JSON document does not count that as a change, so such a one is given as a $json.
func (p *placeholders) agreeing(template, state string) (string, bool) {
	// A document with one of Setpoint's own keys would not be taken as it is.
	isOrdinary := func(document any) bool {
		text := jsondoc.Encode(p.plainValue(document))
		return !strings.Contains(text, `"$from"`) && !strings.Contains(text, `"$join"`) && !strings.Contains(text, `"$json"`)
	}
	plain := p.Plain(template)
	if plain == state {
		return template, !slices.ContainsFunc(p.documents(template), func(d *placeholder) bool {
			// Setpoint does not escape HTML as Terraform does.
			document := p.plainValue(d.value)
			return !isOrdinary(d.value) || actualValues{}.Encode(document) != jsondoc.Encode(document)
		})
	}
	given, givenErr := jsondoc.CanonicalObject(plain)
	stored, storedErr := jsondoc.CanonicalObject(state)
	if givenErr != nil || storedErr != nil || given != stored {
		return "", false
	}
	if only := p.only(template); only != nil {
		return template, !only.isJSON || isOrdinary(only.value)
	}
	document, err := jsondoc.Parse(p.withDocumentsAsText(template))
	if err != nil || !isOrdinary(document) || jsondoc.Encode(p.plainValue(document)) != stored {
		return "", false
	}
	return p.Encode(document), true
}

// withDocumentsAsText writes out the results of jsonencode in a template, and keeps the placeholders in them.
func (p *placeholders) withDocumentsAsText(template string) string {
	return placeholderPattern.ReplaceAllStringFunc(template, func(text string) string {
		if only := p.only(text); only != nil && only.isJSON {
			return jsondoc.Encode(only.value)
		}
		return text
	})
}

// documents returns the results of jsonencode that a value is built from.
func (p *placeholders) documents(v any) (found []*placeholder) {
	eachString(v, nil, func(_ []string, text string) {
		for _, part := range p.split(text) {
			if part.placeholder != nil && part.isJSON {
				found = append(append(found, part.placeholder), p.documents(part.value)...)
			}
		}
	})
	return found
}
