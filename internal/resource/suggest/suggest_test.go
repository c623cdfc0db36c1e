package suggest_test

import (
	"testing"

	"github.com/setpoint/setpoint/internal/resource/suggest"
)

func TestDidYouMean(t *testing.T) {
	for _, c := range []struct{ name, typed, want string }{
		{"a dropped letter", "conectionLimit", "; did you mean connectionLimit?"},
		{"another case", "OWNER", "; did you mean owner?"},
		{"the first of equals", "cot", "; did you mean cat?"},
		{"nothing near", "replication", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := suggest.DidYouMean(c.typed, []string{"cut", "owner", "cat", "connectionLimit"}); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestByWordFindsAKindWithoutItsPrefix(t *testing.T) {
	kinds := []string{"SqsQueuePolicy", "SqsQueue", "S3Bucket", "BatchJobQueue", "Role", "IamRole", "Dequeuer"}
	for typed, want := range map[string]string{
		"queue":       "; did you mean SqsQueue, BatchJobQueue or SqsQueuePolicy?",
		"buckets":     "; did you mean S3Bucket?",
		"QueuePolicy": "; did you mean SqsQueuePolicy?",
		"role":        "; did you mean Role?",
		"ueue":        "",
		"s":           "",
	} {
		if got := suggest.ByWord(typed, kinds); got != want {
			t.Errorf("%q: got %q, want %q", typed, got, want)
		}
	}
}
