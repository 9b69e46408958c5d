package admin_test

import (
	"testing"

	"github.com/edge/edge/internal/testkit/edgetest"
	"github.com/edge/edge/internal/testkit/redistest"
)

func TestAnOperatorSeesALossAndItsRecovery(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	w := redistest.Reach(edgetest.New(t))
	w.Shop("9001")
	w.Start("store s "+server.URL()+" timeout=10s; limit_zone z:1m key=$arg_k total max=5 store=s;",
		w.Admin()+"location /buy { limit z; proxy_pass http://127.0.0.1:9001; }")
	w.Post("/buy?k=tv", "").Want(200)
	server.Command("flushall")
	awaitBody(w, "/edge/api/limits", `"lost":"all keys"`)
	w.API("root", "PUT limits/z", `{"key": "tv", "reset": true}`).Want(200).Has(`"lost":"keys not yet reset"`)
	w.WantLogged(`key="tv"`)
	w.API("root", "PUT limits/z", `{"reset": true}`).Want(200).Has("have kept their counts")
}
