package cache_test

import (
	"testing"
	"time"

	"github.com/edge/edge/internal/testkit/edgetest"
)

func TestAFailedReloadLeavesTheLimits(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		const server = "location / { proxy_pass http://127.0.0.1:81; proxy_cache pages; proxy_cache_valid 1h; }"
		w.Shop("81")
		w.Start("proxy_cache_path cache keys_zone=pages:1m inactive=1h;", server)
		w.Get("/page").Want(200, "#1")

		const stricter = "proxy_cache_path cache keys_zone=pages:1m inactive=1s;"
		w.Write("state", "a file, so that the total cannot start")
		w.Configure(stricter+"limit_zone stock:1m total max=1;", server)
		if w.Server.Reload() == nil {
			t.Fatal("the reload did not fail")
		}
		time.Sleep(time.Minute)
		w.Get("/page").Want(200, "#1")

		w.Configure(stricter, server)
		w.Must(w.Server.Reload())
		time.Sleep(time.Minute)
		w.Get("/page").Want(200, "#2")
	})
}
