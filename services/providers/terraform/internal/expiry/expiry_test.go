package expiry_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/expiry"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/mapping"
)

func TestNamesTellWhichChangesRemoveData(t *testing.T) {
	for change, want := range map[string]bool{
		"retentionInDays 30 7":                        true,
		"retentionInDays 7 30":                        false,
		"retentionInDays 0 30":                        true,
		"retentionInDays 30 0":                        false,
		"backupRetentionPeriod 7 0":                   true,
		"backupRetentionPeriod 0 7":                   false,
		`messageRetentionDuration "604800s" "86400s"`: true,
		`retentionDuration "P7D" "PT12H"`:             true,
		"settings[0].transactionLogRetentionDays 7 3": true,
		"schedule[0].retainRule[0].count 14 2":        true,
		`copy [{"retentionPeriod":7}] [{"retentionPeriod":7},{"retentionPeriod":1}]`: true,
		`copy [] [{"retentionPeriod":7}]`:                                            false,
		"pointInTimeRecovery[0].enabled true false":                                  true,
		"pointInTimeRecovery[0].enabled false true":                                  false,
		`pointInTimeRecovery [{"enabled":true}] []`:                                  true,
		`replica [{"pointInTimeRecovery":true}] [{"pointInTimeRecovery":false}]`:     true,
		"rule[0].defaultRetention[0].days 7 3":                                       false,
		"minRetentionDays 7 3":                                                       false,
		`retentionMode "GOVERNANCE" "COMPLIANCE"`:                                    false,
		"visibilityTimeoutSeconds 30 10":                                             false,
	} {
		words := strings.Fields(change)
		if loss := expiry.ByName(&providerv1.Difference{
			Path: words[0], Observed: words[1], Desired: words[2],
		}); (loss != "") != want {
			t.Errorf("%s loses %q", change, loss)
		}
	}
}

func TestOnlyARuleThatRemovesMoreThanBeforeTightens(t *testing.T) {
	mappings, _, err := mapping.Load(nil)
	if err != nil {
		t.Fatal(err)
	}
	const s3, ecr, table = "aws_s3_bucket_lifecycle_configuration", "aws_ecr_lifecycle_policy", "aws_dynamodb_table"
	rules := func(all ...string) string { return `{"rule":[` + strings.Join(all, ",") + `]}` }
	days := func(prefix string, days int) string {
		return fmt.Sprintf(`{"status":"Enabled","filter":[{"prefix":%q}],"expiration":[{"days":%d}]}`, prefix, days)
	}
	versions := func(kept int) string {
		return fmt.Sprintf(
			`{"status":"Enabled","noncurrentVersionExpiration":[{"noncurrentDays":5,"newerNoncurrentVersions":%d}]}`, kept)
	}
	policy := func(all ...string) string {
		return fmt.Sprintf(`{"policy":%q}`, `{"rules":[`+strings.Join(all, ",")+`]}`)
	}
	images := func(priority int, status string, count int) string {
		return fmt.Sprintf(
			`{"rulePriority":%d,"selection":{"tagStatus":%q,"countType":"imageCountMoreThan","countNumber":%d}}`,
			priority, status, count)
	}
	ttl := func(name string, on bool) string {
		return fmt.Sprintf(`{"ttl":[{"attributeName":%q,"enabled":%t}]}`, name, on)
	}
	for _, c := range []struct {
		name, typ, before, after string
		want                     bool
	}{
		{"fewer days", s3, rules(days("a/", 365)), rules(days("a/", 1)), true},
		{"more days", s3, rules(days("a/", 1)), rules(days("a/", 365)), false},
		{"a wider prefix", s3, rules(days("a/", 9)), rules(days("", 9)), true},
		{"a narrower prefix", s3, rules(days("a/", 9)), rules(days("a/b", 9)), false},
		{"a new rule", s3, rules(days("a/", 9)), rules(days("a/", 9), days("b/", 99)), true},
		{"a new rule that expires nothing", s3, rules(days("a/", 9)), rules(days("b/", 0), days("a/", 9)), false},
		{"a rule less", s3, rules(days("a/", 9), days("b/", 9)), rules(days("b/", 9)), false},
		{"an enabled rule", s3, rules(strings.Replace(days("", 9), "Enabled", "Disabled", 1)), rules(days("", 9)), true},
		{"fewer versions", s3, rules(versions(3)), rules(versions(0)), true},
		{"more versions", s3, rules(versions(0)), rules(versions(3)), false},
		{"fewer images", ecr, policy(images(1, "any", 9)), policy(images(1, "any", 2)), true},
		{"more images", ecr, policy(images(1, "any", 2)), policy(images(1, "any", 9)), false},
		{"no rule that shields images", ecr, policy(images(1, "tagged", 99), images(2, "any", 2)),
			policy(images(2, "any", 2)), true},
		{"no last rule", ecr, policy(images(1, "tagged", 99), images(2, "any", 2)), policy(images(1, "tagged", 99)), false},
		{"a time to live", table, ttl("", false), ttl("until", true), true},
		{"another attribute", table, ttl("until", true), ttl("created", true), true},
		{"no time to live", table, ttl("until", true), ttl("until", false), false},
	} {
		before, _ := jsondoc.Parse(c.before)
		after, _ := jsondoc.Parse(c.after)
		tightens := func(e mapping.Expiry) bool { return expiry.Tightens(e, before, after) }
		if got := slices.ContainsFunc(mappings["aws"].Types[c.typ].Expires, tightens); got != c.want {
			t.Errorf("%s tightens: %t", c.name, got)
		}
	}
}
