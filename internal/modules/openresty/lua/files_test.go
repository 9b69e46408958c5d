package lua_test

import (
	"io"
	"net/http"
	"testing"

	"github.com/edge/edge/internal/testkit/edgetest"
)

func TestAFileThatAScriptWritesCanBeTheBody(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Origin("9000", func(out http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			_, _ = out.Write(body)
		})
		w.Start("", `location / {
			access_by_lua_block {
				ngx.req.read_body()
				local file = assert(io.open("order", "w"))
				assert(file:write("two ", ngx.req.get_body_data()))
				assert(file:close())
				ngx.req.set_body_file("order", true)
				assert(not io.open("order"))
			}
			proxy_pass http://127.0.0.1:9000;
		}`)
		w.Post("/", "kettles").Want(200, "two kettles")
	})
}
