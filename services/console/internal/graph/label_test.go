package graph_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/setpoint/setpoint/services/console/internal/graph"
)

func TestALabelKeepsThePartsThatDistinguishItsName(t *testing.T) {
	// Each name comes with the parts that its label must have.
	for _, siblings := range []map[string]string{
		{"orders": "orders", "a-name-of-twenty-chr": "a-name-of-twenty-chr"},
		{"payments-production-reader-credentials": "reader", "payments-production-writer-credentials": "writer"},
		{"checkout-service-eu-database-replica-1": "eu 1", "checkout-service-eu-database-replica-2": "eu 2",
			"checkout-service-us-database-replica-1": "us"},
		{"averylongnamewithnobreak17inthemiddleofit": "17", "averylongnamewithnobreak18inthemiddleofit": "18"},
		{"payments-production-database": "database", "payments-production-database-owner": "owner"},
	} {
		var names []string
		for name := range siblings {
			names = append(names, name)
		}
		seen := map[string]bool{}
		for name, parts := range siblings {
			label := graph.Label(20, name, names)
			if seen[label] || utf8.RuneCountInString(label) > 20 {
				t.Errorf("%s has the label %q, which is taken or too long", name, label)
			}
			seen[label] = true
			for part := range strings.FieldsSeq(parts) {
				if !strings.Contains(label, part) {
					t.Errorf("%s has the label %q, without %q", name, label, part)
				}
			}
		}
	}
}
