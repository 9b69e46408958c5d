package limit_test

import (
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/edge/edge/internal/edge"
	"github.com/edge/edge/internal/testkit/edgetest"
)

func startWithAdmin(w *edgetest.World, http, server string) {
	hash, err := bcrypt.GenerateFromPassword([]byte("secret"), bcrypt.MinCost)
	w.Must(err)
	w.Write("users", "ann:admin:"+string(hash))
	start(w, http, server+"location /edge/ { admin users=users; }")
}

func change(w *edgetest.World, body string) edgetest.Reply {
	login := "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("ann:secret"))
	return w.Do(edgetest.Request{
		Line: "PUT /edge/api/limits/z", Header: []string{login, "Content-Type: application/json"}, Body: body,
	})
}

func wantPassing(w *edgetest.World, from string, want int) {
	w.Helper()
	got := 0
	for got < 100 && w.Do(edgetest.Request{Line: "GET /page", From: from}).Status == 200 {
		got++
	}
	if got != want {
		w.Errorf("%d passed from %s, want %d", got, from, want)
	}
}

func TestAnOperatorChangesAndResetsAZoneOrAKey(t *testing.T) {
	const a, b = "127.0.0.2", "127.0.0.3"
	for zone, size := range map[string]string{
		"token rate=1r/h capacity=2": "capacity", "fixed max=2 window=1h": "max", "sliding max=2 window=1h": "max",
		"total max=2": "max",
	} {
		t.Run(zone, func(t *testing.T) {
			edgetest.Run(t, func(w *edgetest.World) {
				startWithAdmin(w, "limit_zone z:1m key=$binary_remote_addr "+zone+";", "limit z;")
				wantPassing(w, a, 2)
				change(w, `{"`+size+`": 5}`).Want(200)
				wantPassing(w, a, 3)
				change(w, `{"key": "`+b+`", "`+size+`": 7}`).Want(200)
				w.Must(w.Server.Reload())
				wantPassing(w, b, 7)
				change(w, `{"key": "`+a+`", "reset": true}`).Want(200)
				wantPassing(w, b, 0)
				wantPassing(w, a, 5)
				change(w, `{"reset": true}`).Want(200)
				change(w, `{"`+size+`": -1}`).Want(400)
				restart(w)
				wantPassing(w, b, 7)
				change(w, `{"`+size+`": "auto"}`).Want(200)
				wantPassing(w, a, 2)
			})
		})
	}
}

func TestANewRateReachesThoseWhoWait(t *testing.T) {
	for _, key := range []string{"", `"key": "a", `} {
		edgetest.Run(t, func(w *edgetest.World) {
			startWithAdmin(w, "limit_zone z:1m key=$arg_u leaky rate=1r/h capacity=5;", "limit z;")
			w.Get("/page?u=a").Want(200)
			first := w.Later("/page?u=a")
			second := w.Later("/page?u=a")
			change(w, `{`+key+`"max": 1}`).Want(400)
			change(w, `{`+key+`"rate": "1r/s"}`).Want(200)
			took := [...]time.Duration{first().Took.Round(time.Second), second().Took.Round(time.Second)}
			if took != [...]time.Duration{time.Second, 2 * time.Second} {
				t.Errorf("they took %v", took)
			}
		})
	}
}

func TestHeadersTellOfTheTightestLimit(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		start(w,
			"limit_zone site:1m fixed max=4 window=1m; limit_zone user:1m key=$arg_u token rate=1r/h capacity=2; "+
				"limit_zone trial:1m total max=0;",
			"limit site; limit user; limit trial dry_run; location /page { limit_headers on; } "+
				"location /plain { try_files /page =500; }")
		want := func(r edgetest.Reply, limit, remaining, reset string) {
			t.Helper()
			r.With("RateLimit-Limit", limit).With("RateLimit-Remaining", remaining).With("RateLimit-Reset", reset)
		}
		want(w.Get("/page?u=a").Want(200), "2", "1", "3600")
		want(w.Get("/plain?u=a").Want(200), "", "", "")
		want(w.Get("/page?u=a").Want(429), "2", "0", "7200")
		want(w.Get("/page").Want(200), "4", "1", "60")
		want(w.Get("/page?u=b").Want(200), "4", "0", "60")
	})
}

func TestADryRunLogsWhomItWouldRefuse(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		start(w,
			"limit_zone z:1m key=$binary_remote_addr sliding max=1 window=1m; "+
				"log_format s '$status [$edge_reason] [$edge_limit_zone $edge_limit_key]';",
			"limit z dry_run; access_log stderr s;")
		w.Get("/page").Want(200)
		w.Get("/page").Want(200)
		time.Sleep(time.Second)
		w.WantLogged(`limiting requests, dry run, by zone "z"`, "[- -]", "[z 127.0.0.1]")
	})
}

func TestMistakesAreNamed(t *testing.T) {
	w := edgetest.New(t)
	for text, cause := range map[string]string{
		"limit_zone z:1m max=1;":                                       "one algorithm",
		"limit_zone z:1m fixed max=1;":                                 "fixed needs max= and window=",
		"limit_zone z:1m fixed max=1 window=0;":                        "between 1ms and 10y",
		"limit_zone z:1m total max=1 window=1s;":                       `invalid parameter "window=1s"`,
		"limit_zone z:1m token rate=1r/s capacity=1 distinct=$uri;":    `invalid parameter "distinct=$uri"`,
		"limit_zone z:1m token rate=1r/s capacity=0;":                  "would refuse everything",
		"limit_zone z:1m token rate=5 capacity=1;":                     "invalid rate",
		"limit_zone z:1m key= total max=1;":                            "it is empty",
		"limit_zone z:1m total max=1 store=nowhere;":                   `unknown store "nowhere"`,
		"limit_zone z:1m total max=1; limit z wait=1s;":                "wait= is for",
		"limit_zone z:1m total max=1; limit z cost=0;":                 "positive whole number",
		"limit_zone z:1m total max=1 distinct=$uri; limit z cost=2;":   "no cost=",
		"limit_zone z:1m total max=1; limit_conn_zone $uri zone=z:1m;": "duplicate zone",
	} {
		w.Configure(text, "")
		_, err := edge.Check(w.Options)
		if err == nil || !strings.Contains(err.Error(), cause) || !strings.Contains(err.Error(), "nginx.conf:2") {
			t.Errorf("%s: %v", text, err)
		}
	}
	w.Configure("limit_zone z:1m total max=1; limit z;", "location / { limit z; }")
	if report, err := edge.Check(w.Options); err != nil || len(report.Advice) != 1 {
		t.Errorf("a zone that is charged twice: %v %v", report.Advice, err)
	}
}
