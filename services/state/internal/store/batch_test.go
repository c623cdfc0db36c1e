package store

import (
	"slices"
	"testing"
)

func TestSmallAndWorkerWritesAreExemptFromTheBatchByteLimit(t *testing.T) {
	const heavy = batchBytes / 2
	q := newQueue()
	ops := []Op{
		{Bytes: heavy}, {Bytes: heavy}, {Bytes: 2 * batchBytes}, {Bytes: heavy}, {Bytes: 100},
		{Bytes: heavy + 1, FromWorker: true},
	}
	for _, op := range ops {
		if err := q.add(&pending{Op: op}); err != nil {
			t.Fatal(err)
		}
	}
	for _, want := range [][]int{{heavy, heavy, 100, heavy + 1}, {2 * batchBytes}, {heavy}, nil} {
		var got []int
		for _, p := range q.take() {
			got = append(got, p.Bytes)
		}
		if !slices.Equal(got, want) {
			t.Errorf("got a batch of %v bytes, want %v", got, want)
		}
	}
}
