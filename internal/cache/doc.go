// Package cache stores responses for proxy_cache. Which request may use or fill an entry, and when a stale one is
// served, is the proxy module's to decide.
//
// A [Cache] has up to three levels:
//
//   - Disk has every entry, one to a file (entry.go). A [Fill] writes it under a temporary name and renames it,
//     so a reader never sees a part of one. An [Entry] is one that is open for reading.
//   - Memory has copies of the small entries that are asked for again.
//   - Redis, if the zone has a store, shares entries and purges between nodes: see [Fleet].
//
// An index in memory (index.go) knows the keys and evicts them. It is built from the files at each start.
// Hits on a busy key go round its lock (recent.go).
//
// Three things keep a popular key from stampeding the upstream, or from being wrong: a [Lock] lets one request
// fetch it for all, [Cache.ClaimRefresh] spreads out early refreshes, and a [Generation] stops a response that
// was on its way during a purge from being stored after it.
package cache
