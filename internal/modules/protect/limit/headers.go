package limit

import (
	"strconv"
	"time"

	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/internal/limits/zones"
	"github.com/edge/edge/plugin"
)

var limitHeaders = plugin.Flag("limit_headers", "off",
	"Adds RateLimit-Limit, RateLimit-Remaining and RateLimit-Reset, for the tightest limit.")

// headerValues is the state of the limit that has refused a request, or else left it least.
type headerValues struct {
	known, refused, wanted bool
	limit, remaining       int64
	reset                  time.Duration
}

var tightest = plugin.NewLocal[headerValues]()

func noteForHeaders(r plugin.Request, o *zones.Demand, g *bucket.Decision) {
	t := tightest.Get(r)
	tighter := g.Remaining < t.remaining || g.Remaining == t.remaining && g.Reset > t.reset
	if !t.known || !g.OK || tighter && !t.refused {
		*t = headerValues{true, !g.OK, t.wanted, o.Max, g.Remaining, g.Reset}
	}
}

// wantHeaders has them sent by whichever location answers, such as that of an error page.
func wantHeaders(r plugin.Request) plugin.Outcome {
	if t := tightest.Get(r); !t.wanted {
		t.wanted = true
		r.AddFilter(addHeaders)
	}
	return plugin.Next()
}

func addHeaders(r plugin.Request) plugin.Outcome {
	t := tightest.Get(r)
	if !t.known {
		return plugin.Next()
	}
	set := func(name string, n int64) { r.Response().Header.Set(name, strconv.AppendInt(r.Alloc(20), n, 10)) }
	set("RateLimit-Limit", t.limit)
	set("RateLimit-Remaining", t.remaining)
	if t.reset > 0 {
		set("RateLimit-Reset", int64((t.reset+time.Second-1)/time.Second))
	}
	return plugin.Next()
}
