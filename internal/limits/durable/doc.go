// Package durable keeps a total, such as stock, on one node's disk as well as in its memory, so that a
// restart or a crash sells nothing twice. Its engine is [Counter].
//
// Each charge is a [Claim], and is on disk before the request goes on. It stays open until it is settled, as
// sold or as refunded. A claim can be stored with a queued order and settled by a later process, and settling it
// again does nothing. One that a crash leaves open stays charged, since its order may have been placed.
//
// A zone has the table "total NAME". Its values are 8 bytes, big-endian, and the length of a key tells its kind:
//
//	16: a key               → what it has taken
//	32: a key and a value   → the requests that have passed as that value
//	48: a Claim, while open → its cost
//
// The table "total-times NAME" has the same keys for the counts of a zone with an idle time. Each value is a Unix time
// in nanoseconds, no earlier than the last use (idle.go). "idle" has the idle time itself, and "move" the ID under
// which the counts are going to a store (move.go).
package durable
