package proxy_test

import (
	"testing"
	"time"

	"github.com/edge/edge/internal/testkit/edgetest"
	"github.com/edge/edge/internal/testkit/redistest"
)

const staleOrNothing = "fallback stale empty;"

// revives reports whether an outage brings a copy of / back.
func (n node) revives(header ...string) bool { return n.Get("/?status=503", header...).Status != 204 }

func TestStaleObeysTheUpstream(t *testing.T) {
	for _, c := range []struct {
		server, control string
		revived         bool
	}{
		{"", "max-age=1", true},
		{"", "max-age=1,must-revalidate", false},
		{"", "max-age=1,Proxy-Revalidate", false},
		{"", "s-maxage=1", false},
		{"", "s-maxage=1,stale-if-error=90", true},
		{"", "s-maxage=1,stale-if-error=30", false},
		{"", "max-age=1,must-revalidate,stale-if-error=90", false},
		{"proxy_cache_must_revalidate off;", "s-maxage=1,must-revalidate", true},
	} {
		caching(t, staleOrNothing+c.server, func(n node) {
			n.Get("/?Cache-Control=" + c.control)
			n.Get("/", "Reach: local").Want(200, "#1")
			time.Sleep(time.Minute)
			if n.revives() != c.revived {
				t.Errorf("%+v: it is the opposite", c)
			}
		})
	}
}

func TestWhichAnswersWithdrawACopy(t *testing.T) {
	const guest = "Cookie: _ga=1"
	for _, c := range []struct {
		server, query, sent string
		withdrawn           bool
	}{
		{"", "status=404", guest, true},
		{"", "status=410", guest, true},
		{"", "status=401", guest, true},
		{"", "status=403", guest, true},
		{"", "status=451", guest, true},
		{"", "status=307", guest, true},
		{"", "status=302&Set-Cookie=a", guest, true},
		{"", "Cache-Control=private", guest, true},
		{"", "Cache-Control=no-store", guest, true},
		{"", "Cache-Control=max-age=0,must-revalidate", guest, true},
		{"proxy_cache_revalidate on;", "status=304&Cache-Control=private", guest, true},
		{"proxy_cache_revalidate on;", "status=304&Cache-Control=max-age=1,must-revalidate", guest, true},
		{"proxy_intercept_errors on; error_page 404 /gone; location /gone { echo; }", "status=404", guest, true},
		{"proxy_cache_use_stale updating; proxy_cache_background_update on;", "status=404", guest, true},
		{"fallback_after 1s;", "status=404&delay=2s", guest, true},
		{"proxy_buffering off;", "status=404", guest, true},
		{"proxy_cache_bypass $arg_status;", "status=404", guest, true},
		{"proxy_no_cache $upstream_http_x_skip;", "status=403&X-Skip=1", guest, true},
		{"", "status=410", annsCookie, true},

		{"", "status=400&Cache-Control=no-store", guest, false},
		{"", "status=416", guest, false},
		{"", "status=429", guest, false},
		{"", "status=500&Cache-Control=no-store", guest, false},
		{"", "Set-Cookie=a", guest, false},
		{"", "Cache-Control=private", annsCookie, false},
		{"", "status=302", annsCookie, false},
		{"", "status=401", annsToken, false},
		{"proxy_no_cache $cookie_session;", "Cache-Control=private", annsCookie, false},
		{"proxy_cache_use_stale http_404;", "status=404", guest, false},
	} {
		edgetest.Run(t, func(w *edgetest.World) {
			n := startNode(w, "", "", staleOrNothing+c.server+
				"location /first { proxy_buffering on; proxy_cache_key /; proxy_pass http://127.0.0.1:9000; }")
			n.Get("/first?Etag=v1")
			n.Get("/first").With("X-Cache", "HIT") // so that it is in memory too
			time.Sleep(time.Minute)
			n.Get("/?"+c.query, c.sent)
			time.Sleep(time.Minute)
			for range 2 {
				if n.revives() == c.withdrawn {
					t.Errorf("%+v: it is the opposite", c)
				}
				n.Stop()
				n.Boot()
			}
		})
	}
}

func TestWhoMayRenewAnExpiredCopyMayWithdrawIt(t *testing.T) {
	const private = "Cache-Control=private"
	for _, c := range []struct {
		server, query, sent string
		after               time.Duration
		withdrawn           bool
	}{
		{"", private, "Cookie: lang=en", time.Minute, true},
		{"", "status=403", "Cookie: lang=en", time.Minute, true},
		{"proxy_cache_use_stale updating; proxy_cache_background_update on;", private, annsCookie, time.Minute, true},
		{"", private, annsToken, time.Minute, false},
		{"proxy_no_cache $edge_personal;", private, annsCookie, time.Minute, false},
		{"proxy_cache_bypass $edge_personal;", private, annsCookie, time.Minute, false},
		{"proxy_cache_bypass $edge_personal;", private, annsCookie, time.Second, false},
		{"proxy_cache_early_refresh on;", private, annsCookie, 9 * time.Second, false},
	} {
		caching(t, staleOrNothing+c.server, func(n node) {
			n.Get("/?Cache-Control=max-age=10")
			time.Sleep(c.after)
			n.Get("/?"+c.query, c.sent)
			time.Sleep(time.Minute)
			if len(n.Calls()) != 2 || n.revives() == c.withdrawn {
				t.Errorf("%+v: it is the opposite, after %d calls", c, len(n.Calls()))
			}
		})
	}
}

func TestAWithdrawalTakesEveryVariant(t *testing.T) {
	for _, asking := range []string{"gzip", "br", "zstd"} {
		caching(t, staleOrNothing+"proxy_cache_valid 10s; proxy_cache_valid 404 1s;", func(n node) {
			n.Get("/?Vary=Accept-Encoding", "Accept-Encoding: gzip")
			n.Get("/?Vary=Accept-Encoding", "Accept-Encoding: br")
			time.Sleep(time.Minute)
			n.Get("/?status=404&Vary=Accept-Encoding", "Accept-Encoding: "+asking).Want(404)
			n.Get("/", "Accept-Encoding: "+asking).Want(404, "#3") // the answer itself is stored
			for _, coding := range []string{"gzip", "br"} {
				if coding != asking && n.revives("Accept-Encoding: "+coding) {
					t.Errorf("%s is back after a 404 for %s", coding, asking)
				}
			}
		})
	}
}

func TestAVariantThatIsAlwaysRedirectedWithdrawsNothing(t *testing.T) {
	caching(t, "", func(n node) {
		n.Get("/?Vary=Accept-Language", "Accept-Language: en")
		n.Get("/?status=307", "Accept-Language: de").Want(307)
		n.Get("/", "Accept-Language: en").Want(200, "#1")
	})
}

func TestARevokedCredentialLosesItsOwnCopy(t *testing.T) {
	for server, query := range map[string]string{
		"proxy_cache_key $uri$http_authorization;": "", "": "Vary=Authorization",
	} {
		caching(t, staleOrNothing+server, func(n node) {
			n.Get("/?"+query, annsToken)
			time.Sleep(time.Minute)
			n.Get("/?status=503", annsToken).Want(200, "#1")
			n.Get("/?status=401", annsToken).Want(401)
			n.Get("/?status=503", annsToken).Want(204)
		})
	}
}

func TestABackupsAnswerWithdrawsNothing(t *testing.T) {
	caching(t, `fallback @backup; location /stale { proxy_cache_key /; fallback stale; proxy_pass http://127.0.0.1:1; }
		location @backup { proxy_pass http://127.0.0.1:9001; }`, func(n node) {
		n.World.Shop("9001").SetResponse(404, 0)
		n.Get("/")
		time.Sleep(time.Minute)
		n.SetResponse(503, 0)
		n.Get("/").Want(404)
		n.Get("/stale").Want(200, "#1")
	})
}

func TestAWithdrawalReachesEveryNode(t *testing.T) {
	f := startFleet(t, redistest.Start(t).URL(), 3, staleOrNothing)
	f[0].Get("/?X-Accel-Expires=1")
	time.Sleep(1100 * ms)
	f[1].Get("/?status=410").Want(410)
	f[2].Get("/?status=503").Want(204)
	f[0].eventuallyHolds(0)
	f[0].Get("/?status=503").Want(204)
}

func TestAWithdrawalWaitsForRedis(t *testing.T) {
	server := redistest.Start(t)
	f := startFleet(t, server.URL(), 2, staleOrNothing)
	f[0].Get("/?X-Accel-Expires=1")
	f[1].Get("/").With("X-Cache", "HIT")
	server.Kill()
	time.Sleep(1100 * ms)
	f[0].Get("/?status=410").Want(410)
	f[0].Get("/?status=503").Want(204)
	server.Restart()
	f[1].eventuallyHolds(0)
}
