package adapter

import (
	"strings"
	"testing"

	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

func TestOnlyAShorterRetentionRemovesData(t *testing.T) {
	for change, want := range map[string]bool{
		"retentionInDays 30 7":                        true,
		"retentionInDays 7 30":                        false,
		"retentionInDays 0 30":                        true,
		"retentionInDays 30 0":                        false,
		"backupRetentionPeriod 7 0":                   true,
		"backupRetentionPeriod 0 7":                   false,
		`messageRetentionDuration "604800s" "86400s"`: true,
		"settings[0].transactionLogRetentionDays 7 3": true,
		"minRetentionDays 7 3":                        false,
		`retentionMode "GOVERNANCE" "COMPLIANCE"`:     false,
		"visibilityTimeoutSeconds 30 10":              false,
	} {
		words := strings.Fields(change)
		if got := shortensRetention(&providerv1.Difference{Path: words[0], Observed: words[1], Desired: words[2]}); got != want {
			t.Errorf("%s removes data: %t", change, got)
		}
	}
}
