package lua_test

import (
	"testing"

	"github.com/edge/edge/internal/testkit/edgetest"
)

func TestEachWorkerHasAPIDOfItsOwnThatNamesNoProcess(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Start(`lua_shared_dict pids 64k;
			init_by_lua_block { assert(ngx.worker.pid() == require("ngx.process").get_master_pid()) }
			init_worker_by_lua_block {
				local pid = ngx.worker.pid()
				if pid >= 2^22 and pid < 2^31 and pid == ngx.worker.pids()[ngx.worker.id() + 1] then
					ngx.shared.pids:set(pid, true)
				end
			}`, `location / { content_by_lua_block {
				ngx.print(#ngx.shared.pids:get_keys() / ngx.worker.count(), " ", ngx.var.pid == tostring(ngx.worker.pid()))
			} }`)
		w.Get("/").Want(200, "1 true")
		w.Must(w.Server.Reload())
		w.Get("/").Want(200, "2 true")
	})
}
