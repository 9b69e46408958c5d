// Package redislimit is limits that hold across a fleet, counted in Redis. Its engine is [Limiter]. Each
// algorithm has a Lua script, which decides atomically on Redis's clock and describes its own keys.
//
// A request for a quiet key is one call, and its decision is exact. But a flood must not become a flood of
// calls, so each node keeps a cache of the keys in use (key_cache.go), and three things go in it:
//
//   - A lease (lease.go). For a busy key, one call takes as many tokens as the node expects to use in 50 ms.
//     They are charged in Redis before they are used, so the fleet never admits too many. What is left when
//     the lease expires is refunded.
//   - A refusal (take.go). After a few from Redis, the node repeats it by itself, for up to a second.
//   - The members of a full distinct key (member_cache.go), so that it can refuse all other values.
//
// Totals are money, and are never leased. Each charge is a claim, which any node can settle, once.
//
// Nor is a total sold again when Redis loses data. An index of its keys shows one that is missing or has gone back
// (total.lua), and each node's [Witness] shows that of the index itself. No node knows every sale, so nothing is
// restored: the key or the zone is refused until an operator resets it.
//
// Every admitted request is also charged to a local engine. While Redis is unavailable that engine decides,
// and so goes on from what the node has admitted, with the node's share of the limit.
package redislimit
