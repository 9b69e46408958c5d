package lua_test

import (
	"errors"
	"strings"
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

func TestExitWorkerRunsLastInAConfigurationThatHasServed(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Start(`lua_shared_dict counts 16k;
			init_worker_by_lua_block { ngx.timer.at(100, function() ngx.sleep(1) wound_up = true end) }
			exit_worker_by_lua_block {
				if wound_up and ngx.worker.exiting() then ngx.shared.counts:incr("exits", 1, 0) end
				ngx.log(ngx.ERR, ngx.get_phase(), " ", ngx.shared.counts:get("exits") / ngx.worker.count(), " ",
					select(2, pcall(ngx.timer.at, 0, function() end)))
			}`, "")
		w.Options.Prepare = func(edge.Process) error { return errors.New("the last step fails") }
		if w.Server.Reload() == nil {
			t.Fatal("the reload did not fail")
		}
		time.Sleep(2 * time.Second)
		if strings.Contains(w.Logged(), "exit_worker") {
			t.Errorf("it ran for a failed reload:\n%s", w.Logged())
		}
		w.Options.Prepare = nil
		w.Must(w.Server.Reload())
		time.Sleep(2 * time.Second)
		w.WantLogged("exit_worker 1 ", "API disabled in the context of exit_worker_by_lua*")
		w.Server.Shutdown(w.Context())
		w.WantLogged("exit_worker 2 ")
	})
}
