package workloads

// scale is what a rollout knows about one ReplicaSet, and the size that it gives it.
type scale struct {
	// replicas starts as the value in its spec.
	replicas int
	// seen is its status, which may still reflect the previous size.
	seen replicaSetStatus
	// syncing is true until the ReplicaSet has acted on its size, which must not change meanwhile. That way
	// its number of Pods is always between those of its status and its spec.
	syncing bool
}

// maxPods returns how many Pods it has or is about to have, including those that are stopping.
func (s *scale) maxPods() int {
	return max(s.replicas, s.seen.Replicas) + s.seen.TerminatingReplicas
}

// available returns how many available Pods it has and will keep. A ReplicaSet that shrinks deletes its
// unavailable Pods first.
func (s *scale) available() int { return min(s.replicas, s.seen.AvailableReplicas) }

func (s *scale) unavailable() int { return s.replicas - s.available() }

// shrink takes away up to n Pods, and returns how many.
func (s *scale) shrink(n int) int {
	if s.syncing || n <= 0 {
		return 0
	}
	n = min(n, s.replicas)
	s.replicas -= n
	return n
}

// grow adds up to n Pods.
func (s *scale) grow(n int) {
	if !s.syncing && n > 0 {
		s.replicas += n
	}
}

// rollout moves a Deployment's Pods to the ReplicaSet of its template.
type rollout struct {
	replicas, maxSurge, maxUnavailable int
	current                            *scale
	// old has the latest first.
	old []*scale
}

func (r rollout) sumOld(of func(*scale) int) (sum int) {
	for _, s := range r.old {
		sum += of(s)
	}
	return sum
}

func (r rollout) sum(of func(*scale) int) int { return of(r.current) + r.sumOld(of) }

// roll takes one step of a rolling update.
func (r rollout) roll() {
	size := func(s *scale) int { return s.replicas }
	ceiling := r.replicas + r.maxSurge
	floor := r.replicas - r.maxUnavailable
	r.current.grow(min(r.replicas-r.current.replicas, ceiling-r.sum((*scale).maxPods)))
	r.current.shrink(r.current.replicas - r.replicas)

	// An unavailable old Pod may recover, so it too is removed only once it is not needed.
	unneeded := r.sumOld(size) + r.current.available() - floor
	for _, s := range r.old {
		unneeded -= s.shrink(min(unneeded, s.unavailable()))
	}
	spare := r.sum((*scale).available) - floor
	for _, s := range r.old {
		spare -= s.shrink(spare)
	}
	// A Deployment that is scaled down while its update is stalled has too many new Pods.
	r.current.shrink(min(r.sum(size)-ceiling, r.current.unavailable()))
}

// recreate takes one step of an update that starts no Pod until the old ones have gone.
func (r rollout) recreate() {
	if r.sumOld((*scale).maxPods) == 0 {
		r.current.grow(r.replicas - r.current.maxPods())
	}
	r.current.shrink(r.current.replicas - r.replicas)
	for _, s := range r.old {
		s.shrink(s.replicas)
	}
}

// remaining returns how many Pods have yet to become available or to go.
func (r rollout) remaining() int {
	return max(0, r.replicas-r.current.available()) + r.sumOld((*scale).maxPods)
}
