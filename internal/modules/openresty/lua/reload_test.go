package lua_test

import (
	"errors"
	"testing"
	"time"

	"github.com/edge/edge/internal/edge"
	"github.com/edge/edge/internal/testkit/edgetest"
)

func TestAFailedReloadStartsNoTimerAndStopsNone(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Start(`lua_shared_dict counts 16k;
			init_worker_by_lua_block {
				if ngx.worker.id() > 0 then return end
				ngx.shared.counts:incr("starts", 1, 0)
				ngx.timer.every(1, function(premature)
					ngx.shared.counts:incr(premature and "stops" or "ticks", 1, 0)
				end)
			}`, `location / { content_by_lua_block {
				local counts = ngx.shared.counts
				ngx.print(counts:get("starts"), " ", counts:get("ticks"), " ", counts:get("stops") or 0)
			} }`)
		w.Options.Prepare = func(edge.Process) error { return errors.New("the last step fails") }
		if w.Server.Reload() == nil {
			t.Fatal("the reload did not fail")
		}
		time.Sleep(3500 * time.Millisecond)
		w.Get("/").Want(200, "1 3 0")

		w.Options.Prepare = nil
		w.Must(w.Server.Reload())
		time.Sleep(1200 * time.Millisecond)
		w.Get("/").Want(200, "2 4 1")
	})
}
