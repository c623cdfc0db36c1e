package ignore_test

import (
	"testing"

	"github.com/setpoint/setpoint/internal/resource/ignore"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
)

func TestAPatternCoversEachElementHoweverItIsWritten(t *testing.T) {
	paths := ignore.Paths{"rules[*].port", "ttl.enabled", `tags["a[0]"]`}
	for path, want := range map[string]bool{
		"rules[12].port": true, "rules.port.x": true, "ttl[0].enabled": true, `tags["a[0]"]`: true,
		"rules": false, "rules[0].ports": false, "tags.a": false,
	} {
		if paths.Covers(path) != want {
			t.Errorf("%s is covered: %t", path, !want)
		}
	}
}

func TestEachElementKeepsItsOwnObservedValue(t *testing.T) {
	for name, c := range map[string][3]string{
		"in another order": {`[{"name":"a","n":1},{"name":"b","n":1}]`, `[{"name":"b","n":8},{"name":"a","n":7}]`,
			`[{"n":7,"name":"a"},{"n":8,"name":"b"}]`},
		"beside a new one": {`[{"name":"b","n":1,"x":0},{"name":"a","n":1,"x":0}]`, `[{"name":"a","n":7,"x":0}]`,
			`[{"n":1,"name":"b","x":0},{"n":7,"name":"a","x":0}]`},
		"without a name":   {`[{"p":1,"q":0},{"p":2,"q":0}]`, `[{"p":2,"q":0,"n":8}]`, `[{"p":1,"q":0},{"n":8,"p":2,"q":0}]`},
		"through an edit":  {`[{"p":2,"n":1}]`, `[{"p":1,"n":7}]`, `[{"n":7,"p":2}]`},
		"under a new name": {`[{"name":"b","n":1}]`, `[{"name":"a","n":7}]`, `[{"n":1,"name":"b"}]`},
		"once it is unset": {`[{"name":"a","n":1}]`, `[{"name":"a"}]`, `[{"name":"a"}]`},
	} {
		declared, _ := jsondoc.Parse(c[0])
		observed, _ := jsondoc.Parse(c[1])
		if got := jsondoc.Encode(ignore.Paths{"list[*].n"}.Keep("list", declared, observed)); got != c[2] {
			t.Errorf("%s: got %s, want %s", name, got, c[2])
		}
	}
}
