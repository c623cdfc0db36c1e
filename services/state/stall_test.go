package state_test

import (
	"bytes"
	"net/url"
	"testing"

	"github.com/setpoint/setpoint/internal/testkit/link"
)

func TestAReplicaThatIsCutOffInACommitGivesUpTheLock(t *testing.T) {
	p := newControlPlane(t)
	address, err := url.Parse(p.config.DatabaseURL)
	check(t, err)
	server := address.Host
	toStore, err := link.Open(t.Context(), func() []string { return []string{server} }, false)
	check(t, err)
	t.Cleanup(toStore.Close)
	address.Host = toStore.Address()
	config := p.config
	config.DatabaseURL = address.String()
	cutOff := start(t, config)
	cutOff.put(widget("first", "{}"))

	const marker = "in the middle of the commit"
	stalled := make(chan struct{})
	toStore.Set(link.Fault{StallAfter: func(data []byte) int {
		at := bytes.Index(data, []byte(marker))
		if at < 0 {
			return len(data)
		}
		close(stalled)
		return at
	}})
	lost := make(chan error, 1)
	go func() { lost <- cutOff.tryApply(widget("lost", `{"color":"`+marker+`"}`)) }()
	<-stalled

	p.put(widget("other", "{}"))
	refused(t, <-lost, "UNAVAILABLE", "in the middle of a write")
	equal(t, "the lost write took effect", p.exists(widget("lost", "{}")), false)
	cutOff.put(widget("later", "{}"))
}
