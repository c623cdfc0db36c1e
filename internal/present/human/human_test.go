package human_test

import (
	"testing"
	"time"

	"github.com/setpoint/setpoint/internal/present/human"
)

func TestAgesAreShort(t *testing.T) {
	for d, want := range map[time.Duration]string{
		-time.Second: "0s", 119 * time.Second: "119s", 125 * time.Second: "2m5s", 3 * time.Minute: "3m",
		179 * time.Minute: "179m",
		190 * time.Minute: "3h10m", 47 * time.Hour: "47h", 50 * time.Hour: "2d2h", 2400 * time.Hour: "100d",
	} {
		if got := human.Age(d); got != want {
			t.Errorf("%v is %s, want %s", d, got, want)
		}
	}
}
