package main

import "testing"

func TestCreatedOnce(t *testing.T) {
	create := func(name string) write { return write{Op: opCreate, Name: name} }
	for _, c := range []struct {
		name   string
		writes []write
		passes bool
	}{
		{"accepts one create of each, in any order", []write{create("b"), create("a")}, true},
		{"refuses a Widget that was never created", []write{create("a")}, false},
		{"refuses a second create", []write{create("a"), create("b"), create("a")}, false},
		{"refuses a create that nobody asked for", []write{create("a"), create("b"), create("c")}, false},
		{"refuses an update in place of a create", []write{create("a"), {Op: opUpdate, Name: "b"}}, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			if err := createdOnce([]string{"a", "b"}, c.writes); (err == nil) != c.passes {
				t.Errorf("got %v", err)
			}
		})
	}
}
