package workloads

import "testing"

func TestKindsCanBeDescribed(t *testing.T) {
	if _, err := New(); err != nil {
		t.Fatal(err)
	}
}
