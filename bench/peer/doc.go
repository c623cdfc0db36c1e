// Command peer measures the control plane that Setpoint's benchmark is compared with:
// etcd, kube-apiserver and a controller, as three processes on loopback. It needs Linux.
//
//	make -C bench/peer
//	bin/peer/peer -loop crossplane
//
// The crossplane loop is the managed reconciler of crossplane-runtime over an external
// system in memory. The lean loop is the least that controller-runtime can do: one status
// write a Widget. Progress goes to stderr, and the figures to stdout as one JSON object.
// A run fails unless every Widget is Ready and, with Crossplane, the external system's
// journal shows that each was created once.
//
// # What stays on
//
// As on Setpoint's side: fsync, TLS from every client, tokens, authorization and schema
// validation. Crossplane records events, as providers do; client-go drops those that
// overflow its queue. Admission plugins and field ownership are at their defaults.
//
// # What is tuned
//
//   - Nothing is rate limited. Clients have no limit, the work queue has no global one,
//     and the API server has neither priority and fairness nor a cap on requests in flight.
//   - A controller has 16 workers, enough to fill the cores while some wait for etcd.
//     It speaks HTTP/1.1, which costs less CPU than HTTP/2. client-go keeps 25 idle
//     connections, so more workers than that reconnect.
//   - Crossplane's cache reads its own writes, so no pass ends in a conflict with itself.
//     The lean loop never reads after it writes, and is spared the bookkeeping.
//   - The pass that confirms a create follows at once. Backoff starts at the second retry.
//   - A status write starts no pass, and the cache keeps no managed fields.
//   - Crossplane has no initializer, which saves the write that sets the external name,
//     and no ProviderConfig, which saves a usage object for each Widget.
//   - External names are declared deterministic, so a create that a crash interrupts is
//     taken up again without an operator.
//   - Crossplane polls hourly, so that no drift check competes with a load, except while
//     drift checks are measured.
//   - Leader election is on only while failover is measured, at its default timings. The
//     standby keeps its cache warm, and takes new Widgets before those that it listed.
//   - All three processes run with GOGC=400. That saves about a fifth of their CPU and
//     doubles their memory; -gogc 100 gives Go's default.
//   - They and the load generator have 1 ms of timer slack, as Setpoint's services give
//     themselves. What that gains or costs the peer has not been measured.
//   - The API server reaches etcd without TLS, and keeps no audit log. No controller
//     manager, scheduler or Crossplane core runs, so none counts toward memory.
//   - The load generator speaks plain HTTP/1.1 and parses only what could be Ready, since
//     it shares the cores.
package main
