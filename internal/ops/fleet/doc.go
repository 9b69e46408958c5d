// Package fleet is the fleet directive. A [Fleet] keeps the overrides and the audit trails of many nodes alike,
// through Redis, and counts the nodes by their heartbeats. Each node acts on its own registry first and polls
// five times a second, so Redis may be unavailable, or lose its data, and nothing is lost.
//
// Its keys start with PREFIX{fleet}: and are:
//
//	orders  hash    an override's id → its JSON; and "version", which changes when they do
//	trail   stream  the audit entries, as JSON in the field "entry"
//	heard   zset    the nodes, by the time of their last heartbeat
//	nodes   hash    a node → the JSON of its [Node]
package fleet
