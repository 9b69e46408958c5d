// Package sim is simulated time, and connections that live on it. The packages below it are the commands that run the
// real server on that time, and the harness that they share.
//
// A [Clock] stands still while any goroutine can run. When all are blocked, it jumps to its next timer. So a day
// passes as fast as the work in it can be done, and no timeout depends on the machine's speed. A [Conn] is a
// connection in memory whose delays and deadlines are on that clock, with a [Peer] at its far end.
//
// The clock cannot use testing/synctest, which works only in tests. It sets GOMAXPROCS to 1 and reads the Go
// scheduler's counts of runnable goroutines (idle.go), so the server's own channels and locks need no changes. The
// price is a rule for all code on the request path: wait only on the configuration's clock, and never poll. A
// goroutine that sleeps on real time looks blocked, and the clock runs on without it; one that spins stops the clock.
package sim
