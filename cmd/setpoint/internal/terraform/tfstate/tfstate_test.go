package tfstate

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const sample = `{"version": 4, "lineage": "0f", "resources": [
  {"mode": "data", "type": "aws_region", "name": "current", "provider": "provider.aws",
   "instances": [{"attributes": {"name": "eu-west-1"}}]},
  {"module": "module.app[\"a.b\"].module.net[0]", "mode": "managed", "type": "aws_subnet", "name": "private",
   "provider": "module.app.provider[\"registry.opentofu.org/hashicorp/aws\"].west",
   "instances": [
     {"index_key": 0, "attributes": {"id": "x"}, "private": "e30=",
      "sensitive_attributes": [[{"type": "get_attr", "value": "tags"},
                                {"type": "index", "value": {"value": "owner", "type": "string"}}]]},
     {"index_key": 0, "deposed": "00000001", "attributes": {"id": "w"}},
     {"index_key": "b\"c", "attributes": {"id": "y"},
      "provider": "provider[\"registry.opentofu.org/hashicorp/aws\"].region[\"eu\"]"}]}]}`

func addresses(f *File) (all []string) {
	for _, r := range f.Resources {
		for _, i := range r.Instances {
			all = append(all, i.Address()+" "+i.Provider.String())
		}
	}
	return all
}

func TestAStateIsReadHoweverItWasSaved(t *testing.T) {
	const subnet = `module.app["a.b"].module.net[0].aws_subnet.private`
	const aws = `provider["registry.opentofu.org/hashicorp/aws"]`
	want := []string{
		`data.aws_region.current provider["aws"]`,
		subnet + `[0] module.app.` + aws + `.west`, subnet + `[0] module.app.` + aws + `.west`,
		subnet + `["b\"c"] ` + aws + `.region["eu"]`,
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"plain": sample, "BOM": "\uFEFF" + sample, "CRLF": strings.ReplaceAll(sample, "\n", "\r\n"), "UTF-16": utf16,
	} {
		f, err := Read(strings.NewReader(text))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if got := addresses(f); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
		first := f.Resources[1].Instances[0]
		if path := fmt.Sprint(first.Sensitive[0]); string(first.Private) != "{}" || path != "[tags owner]" {
			t.Errorf("%s: the private data is %q, and the sensitive path is %v", name, first.Private, path)
		}
		if got := f.Resources[1].Block(); got != "module.app.module.net.aws_subnet.private" {
			t.Errorf("%s: the block is %s", name, got)
		}
	}
}

// refusals maps texts that are no usable state to a part of their error.
func refusals() map[string]string {
	edited := func(old, replacement string) string { return strings.Replace(sample, old, replacement, 1) }
	return map[string]string{
		" \n":            "it is empty",
		sample[:200]:     "damaged or cut off",
		sample + "extra": "damaged or cut off",
		"[]":             "not a Terraform state",
		"null":           "not a Terraform state",
		`{"serial": 1, "encrypted_data": "AAAA", "encryption_version": "v0"}`: "it is encrypted",
		`{"format_version": "1.0", "values": {}}`:                             "the output of `show -json`",
		`{"version": 3, "backend": {"type": "s3"}}`:                           "only the settings of a backend",
		`{"version": 4, "resources": [null]}`:                                 "its resource 1 lacks",
		`{"version": 4, "resources": {}}`:                                     "it is damaged",

		edited(`"version": 4`, `"version": 5`):                        "newer than the 4",
		edited(`"version": 4`, `"version": 3`):                        "Terraform 0.13 or later",
		edited(`"name": "private"`, `"name": "a } b"`):                "its resource 2 lacks",
		edited(`.module.net[0]`, `.net`):                              "not the address of a module",
		edited(`"provider.aws"`, `"aws"`):                             "not the address of a provider",
		edited(`"index_key": 0`, `"index_key": 0.5`):                  "0.5 is not an index",
		edited(`"index_key": 0`, `"index_key": []`):                   "a number or a string",
		edited(`"deposed": "00000001",`, ``):                          "private[0] twice",
		edited(`"attributes": {"id": "x"}`, `"attributes": null`):     "it has no attributes",
		edited(`"attributes": {"id": "x"}`, `"attributes_flat": {}`):  "the flat form",
		edited(`[{"attributes": {"name": "eu-west-1"}}]`, `[null]`):   "an instance that is null",
		edited(`"private": "e30="`, `"private": "this is no base64"`): "it is damaged",
	}
}

func TestWhatIsNoUsableStateGetsItsCause(t *testing.T) {
	for text, want := range refusals() {
		if _, err := Read(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q: got %v, want an error with %q", text, err, want)
		}
	}
}

// endless counts the bytes that are read from it.
type endless struct{ read int }

func (e *endless) Read(p []byte) (int, error) {
	e.read += len(p)
	return len(p), nil
}

func TestAStatePastTheLimitIsNotReadToItsEnd(t *testing.T) {
	source := &endless{}
	_, err := read(io.MultiReader(strings.NewReader(sample), source), 1<<20)
	if err == nil || !strings.Contains(err.Error(), "limit of 1 MiB") || source.read > 1<<20 {
		t.Errorf("after %d bytes: %v", source.read, err)
	}
}

// FuzzRead checks that a state which is accepted has the same instances after it has been written and read again.
func FuzzRead(f *testing.F) {
	f.Add([]byte(sample))
	for text := range refusals() {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		state, err := Read(bytes.NewReader(text))
		if err != nil {
			return
		}
		written, err := json.Marshal(state)
		if err != nil {
			t.Fatal(err)
		}
		again, err := Read(bytes.NewReader(written))
		if err != nil {
			t.Fatalf("%s: %v", written, err)
		}
		if got, want := addresses(again), addresses(state); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
