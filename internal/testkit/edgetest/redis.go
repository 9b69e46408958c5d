package edgetest

import "github.com/edge/edge/internal/testkit/redistest"

// Redis runs a real redis-server until the test ends, and returns its port on 127.0.0.1.
// The world must be on real time. Without the program the test is skipped, or fails under CI.
func (w *World) Redis(flags ...string) (port string) {
	w.Helper()
	server := redistest.StartWithFlags(w.TB, flags...)
	w.Network.Allow(server.Address)
	w.Cleanup(w.Stop) // before Redis does
	return server.Port
}
