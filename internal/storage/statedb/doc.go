// Package statedb keeps what must outlive the process in one bbolt file, edge.db under state_path. A [Store] is
// that file. Totals, queues, waiting rooms and overrides each have a [Table] in it, and lay it out themselves.
//
// Commits are grouped (commit.go). Each one waits for the disk, so one commit for each order would bound the
// orders a second by the disk's latency. Instead, all the changes that arrive during one commit share the next.
// A change that finds the disk idle is committed at once, so nobody waits for a group to fill.
//
// Nobody waits for ever for a disk that hangs (stall.go), and mend.go gets past a page that has been destroyed.
//
// Only one process can have the file open. handover.go passes it to the new one in a binary upgrade.
package statedb
