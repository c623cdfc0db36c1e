package docker

import (
	"context"
	"errors"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/setpoint/setpoint/services/node/internal/task"
)

// The kernel's units and bounds for CPU time, in microseconds, and for the weight of a container.
const (
	cpuPeriod     = 100_000
	minCPUQuota   = 1000
	sharesPerCore = 1024
	minShares     = 2
	maxShares     = 262_144
	milliPerCore  = 1000
)

// resources translates limits and requests as the kubelet does.
func resources(launch task.Launch) container.Resources {
	// The second limit is that of memory and swap together.
	r := container.Resources{Memory: launch.Limits.MemoryBytes, MemorySwap: launch.Limits.MemoryBytes}
	if limit := launch.Limits.MilliCPU; limit > 0 {
		r.CPUPeriod, r.CPUQuota = cpuPeriod, max(limit*cpuPeriod/milliPerCore, minCPUQuota)
	}
	if request := launch.Requests.MilliCPU; request > 0 {
		r.CPUShares = min(max(request*sharesPerCore/milliPerCore, minShares), maxShares)
	}
	return r
}

// checkLimits fails if a container lacks a limit. The engine drops one that the kernel cannot enforce, and only warns.
func (r *Runtime) checkLimits(ctx context.Context, id string, wanted container.Resources) error {
	found, err := r.engine.ContainerInspect(ctx, id, client.ContainerInspectOptions{})
	if err != nil {
		return err
	}
	if got := found.Container.HostConfig; got == nil || got.Memory < wanted.Memory || got.CPUQuota < wanted.CPUQuota {
		return errors.New("the Docker engine of this node cannot enforce its resources.limits")
	}
	return nil
}
