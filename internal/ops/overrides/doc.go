// Package overrides holds what operators have set through the admin API, and the audit trail of who did what.
// Both are in a [Registry], and outlive reloads and restarts.
//
// An [Override] sets one [Subject], such as a switch or a limit's rate. This package does not know what they
// mean: each feature subscribes to its own kind.
//
// Two nodes' registries can be merged in any order, and end up the same (merge.go): for each subject the later
// override wins. A withdrawn one therefore stays for 30 days as a tombstone, or a node that had been away would
// bring it back. Package fleet does the merging, through Redis.
package overrides
