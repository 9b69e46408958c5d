// Package redis is the store directive: a Redis that the nodes of a fleet share. Limits, queues, waiting rooms,
// the cache and the fleet each make their calls through a [Store], and lay out their own keys under its Prefix.
//
// An outage of Redis costs one timeout, not one for each request. Once a call has failed, all others fail at once
// with [ErrUnavailable], until a probe in the background succeeds (conn.go). The connections outlive reloads.
// Each failure is counted and logged here (failures.go), and large values take turns (transfers.go).
//
// An order or a sale is a [Write], which counts once the replicas have it (replicas.go). master.go notices a failover.
package redis
