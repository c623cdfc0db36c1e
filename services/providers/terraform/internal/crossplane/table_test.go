package crossplane

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/setpoint/setpoint/internal/resource/manifest"
)

func load(t *testing.T) *Table {
	t.Helper()
	table, err := Load()
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func TestNames(t *testing.T) {
	table := load(t)
	for name, want := range map[string]string{
		"aws_sqs_queue":            "sqs Queue v1beta1 v1beta1",
		"aws_db_instance":          "rds Instance v1beta1 v1beta2 v1beta3 v1beta1",
		"aws_vpc":                  "ec2 VPC v1beta1 v1beta1",
		"aws_api_gateway_rest_api": "apigateway RestAPI v1beta1 v1beta2 v1beta1",
		"aws_cloudtrail":           "cloudtrail Trail v1beta1 v1beta1",
		"aws_lb_target_group":      "elbv2 LBTargetGroup v1beta1 v1beta2 v1beta1",
	} {
		names := table.Type(name).names()
		service, _, _ := strings.Cut(names[0].GetApiVersion(), ".")
		got := service + " " + names[0].GetKind()
		for _, n := range names {
			_, version := manifest.SplitAPIVersion(n.GetApiVersion())
			got += " " + version
		}
		if last := names[len(names)-1].GetApiVersion(); got != want || last != service+".aws.m.upbound.io/v1beta1" {
			t.Errorf("%s is %s, and %s in a namespace; want %s", name, got, last, want)
		}
	}
	if table.Type("aws_alb") != nil {
		t.Error("a type that Crossplane does not publish has a name")
	}
}

func TestTablesAgree(t *testing.T) {
	table := load(t)
	taken := map[string]string{}
	for name, published := range table.types {
		full := manifest.KindName(published.service, published.kind)
		if other := taken[full]; other != "" || !manifest.ValidKind(published.kind) {
			t.Errorf("%s has the kind %s, which is not valid or is that of %q", name, full, other)
		}
		taken[full] = name
	}
	all := table.references
	for name := range all.Types {
		if table.types[name] == nil {
			t.Errorf("%s has references, and is not published", name)
		}
	}
	lists := slices.Concat(slices.Collect(maps.Values(all.Types)), slices.Collect(maps.Values(all.Services)))
	for _, targets := range append(lists, all.Common) {
		for attribute, target := range targets {
			if name, value, _ := strings.Cut(target, "."); table.types[name] == nil || value == "" {
				t.Errorf("%s refers to %s, which is not an attribute of a published type", attribute, target)
			}
		}
	}
}

func TestNoIdentifierOfAnRDSInstanceIsTakenForAnID(t *testing.T) {
	pattern := regexp.MustCompile(load(t).Type("aws_db_instance").IDPattern)
	for name, isID := range map[string]bool{
		"db-01": false, "db-prod": false, "db-4XQ7ZJ2M5NLBWCK3YHRT6VAEPU": true, "db-M5ENSHXFPU6XHZ4G4ZEI5QIO2U": true,
	} {
		if pattern.MatchString(name) != isID {
			t.Errorf("whether %s is an id: want %t", name, isID)
		}
	}
}
