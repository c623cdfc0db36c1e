package adapter

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/plugin"
	"github.com/setpoint/setpoint/services/providers/terraform/internal/tfschema"
)

func TestAnUnverifiableCreateIsRetriedALimitedNumberOfTimes(t *testing.T) {
	var f createFailures
	givesUp := func(spec string, err error) bool {
		return strings.Contains(f.limitRetries(nil, &providerv1.Resource{Uid: "a", ForProvider: spec}, err).Error(),
			"setpoint reconcile")
	}
	refused := errors.New("access denied")
	for try := 1; try <= maxCreateAttempts+1; try++ {
		if givesUp("{}", refused) || givesUp("{}", unverifiedRefusal{refused}) != (try >= maxCreateAttempts) {
			t.Fatalf("wrong at try %d", try)
		}
	}
	if givesUp(`{"size":1}`, unverifiedRefusal{refused}) {
		t.Error("an edit gets no new tries")
	}
	if !givesUp(`{"size":2}`, unverifiedRefusal{errors.New("the second step went wrong")}) {
		t.Error("a create is repeated although its error is no refusal")
	}
}

func TestANamelessCreateIsRepeatedOnlyIfItsErrorShowsThatNothingWasCreated(t *testing.T) {
	const always, limited, never = "always", "limited", "never"
	const aws = "creating EC2 VPC: operation error EC2: CreateVpc, https response error StatusCode: "
	repeated := func(text string, cannotDuplicate bool) string {
		refusal := errors.New(text)
		err := classifyRefusedCreate(refusal, cannotDuplicate)
		if _, counted := errors.AsType[unverifiedRefusal](err); counted {
			return limited
		}
		if errors.Unwrap(err) == nil {
			return always
		}
		return never
	}
	for text, want := range map[string]string{
		aws + "400, api error Throttling: Rate exceeded":                          always,
		"429 Too Many Requests":                                                   always,
		"dial tcp 127.0.0.1:1: connect: connection refused":                       always,
		aws + "400, api error InvalidVpc.Range":                                   limited,
		aws + "403, api error UnauthorizedOperation":                              limited,
		"the limit of 500 VPCs is reached":                                        limited,
		"Create failed: invalid setting for size":                                 limited,
		"Create failed: 403 access denied":                                        never,
		"Error creating Topic: googleapi: Error 403: no":                          limited,
		"Create failed: not found":                                                never,
		"the second step went wrong":                                              never,
		"Error reading the widget: throttled":                                     never,
		"Create failed: unable to update it: invalid tag":                         never,
		"operation error EC2: DescribeVpcs, https response error StatusCode: 403": never,
	} {
		if got := repeated(text, false); got != want {
			t.Errorf("after %q, the create is repeated: %s, want %s", text, got, want)
		}
	}
	if got := repeated("403 access denied", true); got != limited {
		t.Errorf("a create with a unique name is repeated: %s", got)
	}
}

func TestOnlyAClearRefusalLetsACreateBeRepeated(t *testing.T) {
	for text, want := range map[string]bool{
		"operation error EC2: CreateVpc, https response error StatusCode: 400, api error InvalidVpc.Range": false,
		`pq: role "app" already exists`:                                                  false,
		"the limit of 500 VPCs is reached":                                               false,
		"operation error EC2: CreateVpc, https response error StatusCode: 503":           true,
		"exceeded maximum number of attempts, 25, dial tcp: connect: connection refused": true,
		`Post "https://example.com": EOF`:                                                true,
		"read tcp 127.0.0.1:1->127.0.0.1:2: read: connection reset by peer":              true,
		"tagging the new crate: AccessDenied":                                            true,
		"context deadline exceeded":                                                      true,
		"net/http: request canceled (Client.Timeout exceeded while awaiting headers)":    true,
		"googleapi: Error 502: Bad Gateway":                                              true,
		"waiting for the operation: unexpected state 'pending', wanted target 'running'": true,
	} {
		if got := ambiguousError.MatchString(text); got != want {
			t.Errorf("%q is ambiguous: %t", text, got)
		}
	}
}

func TestARecordOfAnotherFormatOrTypeIsAnError(t *testing.T) {
	const first = `{"format":1,"type":"a_b","id":"x","settings":{"region":"r"},"version":2,` +
		`"state":{"id":"x"},"private":"AQ==","imported":true}`
	if r, err := parseRecord([]byte(first), "a_b"); err != nil || r.ID != "x" || r.Version != 2 ||
		!r.Imported || r.Settings["region"] != "r" || len(r.Private) != 1 {
		t.Errorf("format 1 is read as %+v (%v)", r, err)
	}
	for _, stored := range []string{`{"format":2,"type":"a_b"}`, `{"format":1,"type":"a_c"}`, `torn`} {
		if _, err := parseRecord([]byte(stored), "a_b"); err == nil {
			t.Errorf("%s was accepted", stored)
		}
	}
}

func TestOnlyAStateOfTheCurrentSchemaIsReadWithoutAnUpgrade(t *testing.T) {
	schema := &tfschema.Node{Type: cty.Object(map[string]cty.Type{"id": cty.String, "size": cty.Number})}
	for stored, want := range map[string]bool{
		`{"version":2,"state":{"id":"x","size":1}}`:         true,
		`{"version":1,"state":{"id":"x","size":1}}`:         false,
		`{"version":2,"state":{"id":"x"}}`:                  false,
		`{"version":2,"state":{"id":"x","size":"1"}}`:       false,
		`{"version":2,"state":{"id":"x","old":1,"size":1}}`: false,
		`{"version":2,"state":null}`:                        false,
	} {
		var r record
		if err := json.Unmarshal([]byte(stored), &r); err != nil {
			t.Fatal(err)
		}
		if _, got := r.currentState(&plugin.Type{Node: schema, Version: 2}); got != want {
			t.Errorf("%s is current: %t", stored, got)
		}
	}
}
