// Package bucket holds the algorithms that limit by key, in one node's memory. It has no clock and knows no HTTP:
// the time is an argument, counted from any fixed origin. Package limits/zones charges requests to them.
//
// Each is an [Engine], which takes a [Request], gives a [Decision], and can refund its [Receipt]:
//
//   - [RateLimiter]: token and leaky buckets, and so limit_req
//   - [Window]: fixed and sliding windows
//   - [Total]: a cap that never refills, such as stock
//   - [Concurrency]: permits for requests in progress, and so limit_conn
//
// Token and leaky buckets are one algorithm, GCRA (the generic cell rate algorithm), in [Bucket]. A key's whole
// state is one word, drainedAt: the time at which all that it has been charged will have drained away, which GCRA
// calls the theoretical arrival time. A request is admitted if that is not too far ahead of now, and moves it on
// by its cost. So a decision is one compare-and-swap, and nothing has to refill a bucket.
//
// An engine never outgrows its size. Buckets and windows evict the keys that matter least. Totals and permits
// would be wrong if they forgot a key, so they refuse new ones instead.
package bucket
