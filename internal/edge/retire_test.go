package edge_test

import (
	"runtime"
	"testing"

	"github.com/edge/edge/internal/testkit/edgetest"
)

func TestRetiredConfigurationsAreFreed(t *testing.T) {
	w := edgetest.New(t)
	w.Start(`init_worker_by_lua_block { ballast = ("x"):rep(1e6) ngx.timer.every(100, function() end) }`,
		"access_log access.log combined buffer=64k; return 204;")
	heapAfter := func(reloads int) int64 {
		for range reloads {
			w.Must(w.Server.Reload())
			w.Get("/").Want(204)
		}
		var memory runtime.MemStats
		runtime.GC()
		runtime.GC() // the first only ages the pools
		runtime.ReadMemStats(&memory)
		return int64(memory.HeapAlloc)
	}
	few := heapAfter(1)
	many := heapAfter(40)
	if many-few > 10e6 {
		t.Errorf("40 reloads left %d MB behind", (many-few)/1e6)
	}
}
