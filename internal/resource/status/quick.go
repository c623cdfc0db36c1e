package status

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// Statuses are read and written several times in each pass, sometimes under the store's lock, and encoding/json is
// slow at that. These functions are fast paths for simple statuses. They fall back to encoding/json for any other
// status, and forevery error.

// maxFastBytes limits the text that gjson gets, because gjson recurses and longer text could nest deeply.
const maxFastBytes = 8 << 10

// parseFast reads the conditions of a status, and hands each other member to visit.
func parseFast(text string, visit func(name string, value json.RawMessage) bool) (conditions []Condition, ok bool) {
	isObject := strings.HasPrefix(text, "{") && strings.HasSuffix(text, "}")
	if len(text) > maxFastBytes || !isObject || !utf8.ValidString(text) || !gjson.Valid(text) {
		return nil, false
	}
	ok = true
	gjson.Parse(text).ForEach(func(name, value gjson.Result) bool {
		switch {
		case !plain(name):
			ok = false
		case name.Str != conditionsField:
			ok = visit(name.Str, json.RawMessage(value.Raw))
		case conditions != nil || !value.IsArray():
			ok = false
		default:
			conditions = make([]Condition, 0, len([...]string{Ready, Synced, UpToDate}))
			value.ForEach(func(_, element gjson.Result) bool {
				conditions = append(conditions, Condition{})
				ok = conditions[len(conditions)-1].read(element)
				return ok
			})
		}
		return ok
	})
	return conditions, ok
}

func plain(r gjson.Result) bool { return r.Type == gjson.String && len(r.Raw) == len(r.Str)+len(`""`) }

func (c *Condition) read(object gjson.Result) (ok bool) {
	if ok = object.IsObject(); !ok {
		return false
	}
	object.ForEach(func(name, value gjson.Result) bool {
		var err error
		ok = plain(value)
		switch name.Raw {
		case `"type"`:
			c.Type = value.Str
		case `"status"`:
			c.Status = value.Str
		case `"reason"`:
			c.Reason = value.Str
		case `"message"`:
			c.Message = value.Str
		case `"observedGeneration"`:
			c.ObservedGeneration, err = strconv.ParseInt(value.Raw, 10, 64)
			ok = true
		case `"lastTransitionTime"`:
			err = c.LastTransitionTime.UnmarshalText([]byte(value.Str))
		default:
			ok = false
		}
		ok = ok && err == nil
		return ok
	})
	return ok
}

// AtProviderOf returns a stored status's AtProvider, and reads no further.
func AtProviderOf(text string) string { return gjson.Get(text, atProviderField).Raw }

// WithoutAtProvider cuts the AtProvider out of a stored status, if that starts with it.
func WithoutAtProvider(text string) string {
	const start = `{"` + atProviderField + `":`
	if rest, cut := strings.CutPrefix(text, start); cut {
		rest, cut = strings.CutPrefix(rest, AtProviderOf(text))
		if cut && strings.HasPrefix(rest, ",") {
			return "{" + rest[1:]
		}
	}
	return text
}

// encodeFast is the fast path for writing a status that has only an observation and conditions, with no escapes.
func (s Status) encodeFast() (string, bool) {
	if s.Fields != nil || len(s.Conditions) == 0 ||
		len(s.Drift)+len(s.Contested)+len(s.Keys)+len(s.Kinds)+len(s.Version) > 0 {
		return "", false
	}
	const usualBytes = 2 << 10 // This many fit on the stack.
	text := append(make([]byte, 0, usualBytes), '{')
	if observed := s.AtProvider; len(observed) > 0 {
		if bytes.ContainsAny(observed, " \t\r\n") || len(observed) > maxFastBytes || !gjson.ValidBytes(observed) {
			var compact bytes.Buffer
			if json.Compact(&compact, observed) != nil {
				return "", false
			}
			observed = compact.Bytes()
		}
		text = append(append(append(text, `"atProvider":`...), observed...), ',')
	}
	text = append(text, `"conditions":[`...)
	for _, c := range s.Conditions {
		for _, word := range [...]string{c.Type, c.Status, c.Reason, c.Message} {
			if strings.ContainsFunc(word, func(c rune) bool { return c < ' ' || c > '~' || c == '"' || c == '\\' }) {
				return "", false
			}
		}
		text = append(append(text, `{"type":"`...), c.Type...)
		text = append(append(text, `","status":"`...), c.Status...)
		text = append(append(text, `","reason":"`...), c.Reason...)
		if c.Message != "" {
			text = append(append(text, `","message":"`...), c.Message...)
		}
		text = strconv.AppendInt(append(text, `","observedGeneration":`...), c.ObservedGeneration, 10)
		var err error
		if text, err = c.LastTransitionTime.AppendText(append(text, `,"lastTransitionTime":"`...)); err != nil {
			return "", false
		}
		text = append(text, `"},`...)
	}
	return string(append(text[:len(text)-1], "]}"...)), true
}
