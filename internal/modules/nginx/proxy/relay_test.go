package proxy_test

import (
	"net/http"
	"strconv"
	"testing"

	"github.com/edge/edge/internal/testkit/edgetest"
)

// The race detector is what judges the filter's reads.
func TestABodyFilterReadsTheAttemptsWhileTheBodyArrives(t *testing.T) {
	const piece, pieces = 16 << 10, 200
	w := edgetest.New(t)
	w.Origin("81", func(out http.ResponseWriter, _ *http.Request) {
		out.Header().Set("Content-Length", strconv.Itoa(piece*pieces))
		for range pieces {
			_, _ = out.Write(make([]byte, piece))
		}
	})
	w.Start("", `location / { proxy_pass http://127.0.0.1:81; body_filter_by_lua_block {
		local seen = ngx.var.upstream_response_length .. ngx.var.upstream_bytes_received .. ngx.var.upstream_response_time
		if ngx.arg[2] then ngx.log(ngx.ERR, "length ", ngx.var.upstream_response_length) end } }`)
	if got := len(w.Get("/").Want(200).Body); got != piece*pieces {
		t.Errorf("got %d bytes", got)
	}
	w.Stop()
	w.WantLogged("length " + strconv.Itoa(piece*pieces))
}
