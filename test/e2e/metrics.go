package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/setpoint/setpoint/internal/testkit/stack"
	"github.com/setpoint/setpoint/internal/testkit/wait"
)

// Fetch returns the body of an HTTP GET.
func (sp *Setpoint) Fetch(url string) string {
	sp.T.Helper()
	request, err := http.NewRequestWithContext(sp.T.Context(), http.MethodGet, url, nil)
	sp.Must(err)
	response, err := http.DefaultClient.Do(request)
	sp.Must(err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	sp.Must(err)
	return string(body)
}

// Scrape returns the metrics page of a process.
func (sp *Setpoint) Scrape(p *stack.Process) string {
	return sp.Fetch("http://" + p.Health + "/metrics")
}

// Metric adds up the series of a metric that have all the labels, over the running processes.
func (sp *Setpoint) Metric(name string, labels ...string) (sum float64) {
	sp.T.Helper()
	for _, p := range sp.Processes {
		if p.Exited() {
			continue
		}
		for line := range strings.Lines(sp.Scrape(p)) {
			series, value, _ := strings.Cut(strings.TrimSpace(line), " ")
			if named, _, _ := strings.Cut(series, "{"); named == "setpoint_"+name && ContainsAll(series, labels...) {
				n, err := strconv.ParseFloat(value, 64)
				sp.Must(err)
				sum += n
			}
		}
	}
	return sum
}

// AwaitMetric waits until Metric returns want.
func (sp *Setpoint) AwaitMetric(want float64, name string, labels ...string) {
	sp.T.Helper()
	wait.UntilEqual(sp.T, fmt.Sprint(name, labels), want, func() float64 { return sp.Metric(name, labels...) })
}

// AwaitPositive waits until Metric returns more than zero.
func (sp *Setpoint) AwaitPositive(name string, labels ...string) {
	sp.T.Helper()
	wait.Until(sp.T, fmt.Sprint("a positive ", name, labels), func() error {
		if sum := sp.Metric(name, labels...); sum <= 0 {
			return fmt.Errorf("got %v", sum)
		}
		return nil
	})
}
