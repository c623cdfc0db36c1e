//go:build compose

package deploy

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"
)

func getJSON(url string, into any) error {
	response, err := (&http.Client{Timeout: patience}).Get(url)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", response.Request.URL.Redacted(), response.Status)
	}
	return json.NewDecoder(response.Body).Decode(into)
}

func (p *project) checkJaeger(t *testing.T) {
	eventually(t, func() error {
		var services struct{ Data []string }
		if err := getJSON("http://"+p.addresses["JAEGER"]+"/api/services", &services); err != nil {
			return err
		}
		for _, want := range []string{"setpoint-state", "setpoint-worker", "setpoint-provider-postgres"} {
			if !slices.Contains(services.Data, want) {
				return fmt.Errorf("there are spans of %v, and none of %s", services.Data, want)
			}
		}
		return nil
	})
}

func (p *project) checkPrometheus(t *testing.T) {
	want := map[string]int{
		"setpoint-state": 2, "setpoint-worker": 2, "setpoint-provider": 6, "setpoint-console": 1, "setpoint-notifier": 1,
	}
	eventually(t, func() error {
		var targets struct {
			Data struct {
				ActiveTargets []struct{ ScrapePool, Health, LastError string }
			}
		}
		if err := getJSON("http://"+p.addresses["PROMETHEUS"]+"/api/v1/targets", &targets); err != nil {
			return err
		}
		up := map[string]int{}
		for _, target := range targets.Data.ActiveTargets {
			if target.Health == "up" {
				up[target.ScrapePool]++
			}
		}
		if !maps.Equal(up, want) {
			return fmt.Errorf("want these up: %v; the targets are %v", want, targets.Data.ActiveTargets)
		}
		return nil
	})
}

func (p *project) checkGrafana(t *testing.T) {
	api := "http://admin:" + p.copied(t, "grafana-password") + "@" + p.addresses["GRAFANA"] + "/api/datasources/uid/"
	for _, kind := range []string{"prometheus", "jaeger"} {
		var source struct{ Type string }
		check(t, getJSON(api+kind, &source))
		if source.Type != kind {
			t.Errorf("the data source %s is of the type %q", kind, source.Type)
		}
	}
}
