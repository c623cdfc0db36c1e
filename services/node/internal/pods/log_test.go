package pods

import (
	"testing"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

func FuzzLogCursor(f *testing.F) {
	f.Add("uid:12")
	f.Add("other:-1")
	f.Fuzz(func(t *testing.T, cursor string) {
		if from, err := logStart("", &apiv1.ReadLogRequest{
			Ref: &apiv1.ResourceRef{Uid: "uid"}, Cursor: cursor,
		}); err == nil && from < 0 {
			t.Errorf("%q starts at %d", cursor, from)
		}
	})
}
