package limit_test

import (
	"testing"

	"github.com/edge/edge/internal/testkit/edgetest"
)

func TestWhatAScriptHasReadMattersOnlyIfItGivesAKeyOrACost(t *testing.T) {
	for arguments, want := range map[string]int{`"quota"`: 200, `"quota", "k"`: 429, `"quota", nil, 1`: 429} {
		edgetest.Run(t, func(w *edgetest.World) {
			w.Start("limit_zone quota:1m total max=9;", `location / { empty_gif; access_by_lua_block {
if ngx.var.request_uri ~= "/health" and not require("edge").limit(`+arguments+`) then ngx.exit(429) end } }`)
			w.Get("/?color=red&color=blue").Want(want)
		})
	}
}
