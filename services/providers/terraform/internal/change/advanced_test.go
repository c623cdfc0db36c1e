package change

import (
	"strings"
	"testing"
)

func TestOnlyAMinorUpgradeOrAHigherAmountIsLater(t *testing.T) {
	for pair, want := range map[string]bool{
		"15.10 15.4": true, "15.4 15.10": false, "15.4 15.4": false, "16.1 15.4": false, "16.1 15": false,
		"8.0.40 8.0.35": true, "8.4.3 8.0.35": false, "8.4.3 8.0": false, "120 100": true, "90 100": false, "15.4 ": false,
		"8.0.mysql_aurora.3.05.2 8.0.mysql_aurora.3.04.0": true,
	} {
		if observed, declared, _ := strings.Cut(pair, " "); isLater(observed, declared) != want {
			t.Errorf("%s is later than %s: %t", observed, declared, !want)
		}
	}
}
