package input

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/manifest"
)

func FuzzJSONArrivesAsItWasWrittenOrNotAtAll(f *testing.F) {
	for _, seed := range []string{
		firstJSON, secondJSON, `{"<<":{"a":1},"b":[-0,1.10,1E+2,null]}`, `["\ud800"]`, `{"a":1,"a":2}`, "[\r\n1]",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.IndexAny(text, "{[") != 0 || !json.Valid([]byte(text)) {
			return
		}
		want, wantErr := jsondoc.ParseDepth(text, manifest.Depth)
		got, err := ReadValue("in.json", []byte(text))
		if (err == nil) != (wantErr == nil) || err == nil && got != jsondoc.Encode(want) {
			t.Errorf("%s reads as %s, %v; want %s, %v", text, got, err, jsondoc.Encode(want), wantErr)
		}
	})
}

func FuzzEveryEncodingReadsAlike(f *testing.F) {
	for _, seed := range []string{
		first, firstJSON, "a: &a [0x1F, 1., .5]\nb: {<<: {c: *a}}\n", "a: [", "a: 1\r\nb: |\r\n  😀\r\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		// U+FFFD is refused in UTF-16, where it cannot be told from a decoding error.
		if !utf8.ValidString(text) || strings.ContainsAny(text, "\x00\uFFFD") {
			return
		}
		want, wantErr := ReadValue("in", []byte(text))
		if v, err := jsondoc.ParseDepth(want, manifest.Depth); wantErr == nil && (err != nil || jsondoc.Encode(v) != want) {
			t.Errorf("%q reads as %s, which is not canonical JSON: %v", text, want, err)
		}
		for _, saved := range []string{
			bom + text, inUTF16(bom+text, binary.LittleEndian), inUTF16(bom+text, binary.BigEndian),
		} {
			if got, err := ReadValue("in", []byte(saved)); got != want || fmt.Sprint(err) != fmt.Sprint(wantErr) {
				t.Errorf("%q reads as %s, %v; want %s, %v", saved, got, err, want, wantErr)
			}
		}
	})
}

func FuzzNoFaultQuotesASecretsValue(f *testing.F) {
	for _, seed := range []string{"*", "!", "&", "'", "\"\\", "!!int ", "|", "@", "!e!", "%"} {
		f.Add(seed, "")
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		const secret = "s3cr3tvalue"
		// These characters can turn the secret into a key, and errors name keys.
		if strings.ContainsAny(before+after, "{:?") || strings.Contains(before+after, secret) {
			return
		}
		_, err := readText(
			"apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:\n  password: "+before+secret+after+"\n", Options{})
		if err != nil && strings.Contains(err.Error(), secret) {
			t.Errorf("the value is in: %v", err)
		}
	})
}

func countNodes(n *yaml.Node) int {
	count := 1
	for _, child := range n.Content {
		count += countNodes(child)
	}
	return count
}

func FuzzTheMeterBoundsWhatTheParserBuilds(f *testing.F) {
	for _, seed := range []string{
		first, firstJSON, "{a,b,c}", "- - -\n-\n", "[a: b,\"c\":d,?e]", "?\n?\n?", "-\u2028-\u0085-\u2028-\u2028-\u2028-",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		text, fault := decode("in", []byte(raw))
		m := &meter{source: strings.NewReader(text), left: million}
		var document yaml.Node
		if fault != nil || yaml.NewDecoder(m).Decode(&document) != nil {
			return
		}
		// A comma can start a pair that is a mapping of its own.
		if counted, built := million-m.left, countNodes(&document); built > 3*counted+4 {
			t.Errorf("%q counts as %d values, and has %d nodes", text, counted, built)
		}
	})
}

func FuzzAPlanFileGivesAPlanOrAnError(f *testing.F) {
	for _, seed := range []string{`{"formatVersion":1,"savedPlan":"AQI="}`, `{"formatVersion":1}`, first, ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		// An apply with an empty plan would be an ordinary one.
		if plan, err := ReadPlan("-", strings.NewReader(text)); (err == nil) == (len(plan) == 0) {
			t.Errorf("got %q, %v", plan, err)
		}
	})
}
