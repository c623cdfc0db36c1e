package inflight

import (
	"github.com/setpoint/setpoint/internal/resource/limits"
	"github.com/setpoint/setpoint/services/state/internal/control"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
)

const (
	// MaxRequestBytes leaves space for a saved plan, which wraps an apply. The exact limit is checked on the apply.
	MaxRequestBytes = 2 * limits.RequestBytes
	// MaxElements is how many messages and list or map entries a request may have.
	MaxElements = 1_000_000
	// An empty resource takes two bytes on the wire, so the size of a request says little about the memory that decoding
	// it takes. Each element is therefore counted as elementBytes more.
	elementBytes = 160
)

func (r *Reservation) needsNoToken() bool { return r.class == r.limiter.classes[control.SignIns] }

// MaxBytes returns the size of the largest request that the call may have.
func (r *Reservation) MaxBytes() int64 {
	if r.needsNoToken() {
		return SmallRequest
	}
	return MaxRequestBytes
}

// CheckSize refuses a request that is too large to be decoded.
func (r *Reservation) CheckSize(bytes int64) error {
	switch {
	case bytes <= r.MaxBytes():
		return nil
	case r.needsNoToken():
		return fault.New(fault.LimitExceeded, "the request is past the limit of 64 KiB for a call that needs no token")
	default:
		return fault.New(fault.LimitExceeded,
			"%d bytes are past the limit of 32 MiB for one request; send them in parts", bytes)
	}
}

// Cover resizes the reservation for a request with so many bytes and elements, or refuses one that is past a limit.
func (r *Reservation) Cover(bytes, elements int) error {
	if err := r.CheckSize(int64(bytes)); err != nil {
		return err
	}
	if elements > MaxElements {
		return fault.New(fault.LimitExceeded, "the request is past the limit of 10,000 resources, "+
			"or of 1,000,000 labels and other entries in all; send them in parts")
	}
	return r.Resize(bytes + elements*elementBytes)
}
