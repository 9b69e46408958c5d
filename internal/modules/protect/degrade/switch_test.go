package degrade_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edge/edge/internal/edge"
	"github.com/edge/edge/internal/ops/api"
	"github.com/edge/edge/internal/testkit/edgetest"
)

type world = edgetest.World

// start serves the switch "calm", whose state is at /is.
func start(w *world, http string) {
	w.Shop("9001")
	w.Start("upstream shop { server 127.0.0.1:9001; }\n"+http, w.Admin()+`
		location = /is { return 200 $edge_switch_calm; }
		location / { proxy_pass http://shop; proxy_read_timeout 2s; }`)
}

func wantOn(w *world, on bool) {
	w.Helper()
	w.Get("/is").Want(200, map[bool]string{true: "1", false: "0"}[on])
}

// wantTrail takes "user change reason", oldest first. A reason may be cut short.
func wantTrail(w *world, want ...string) {
	w.Helper()
	var got []string
	for _, e := range slices.Backward(edgetest.Decode[api.Audit](w.API("guest", "GET audit", "")).Entries) {
		got = append(got, strings.TrimSpace(e.User+" "+e.Change+" "+e.Reason))
	}
	if !slices.EqualFunc(got, want, strings.HasPrefix) {
		w.Errorf("the trail is %q, want %q", got, want)
	}
}

// browse starts ten requests a second.
func browse(w *world, target string, d time.Duration) {
	for range d / (100 * time.Millisecond) {
		go w.Get(target)
		time.Sleep(100 * time.Millisecond)
	}
}

func TestConditionHoldsForThenHold(t *testing.T) {
	edgetest.Run(t, func(w *world) {
		start(w, "switch calm when=SHOP.errors>5%;")
		browse(w, "/?status=500", 9*time.Second)
		wantOn(w, false)
		browse(w, "/?status=500", 2*time.Second)
		wantOn(w, true)
		w.Must(w.Server.Reload())
		// The errors are in view for ten seconds more, and then hold runs.
		browse(w, "/", 37*time.Second)
		wantOn(w, true)
		browse(w, "/", 4*time.Second)
		wantOn(w, false)
		wantTrail(w, "on SHOP.errors>5%, at 100.0%", "off no condition holds")
	})
}

func TestConditionThatLapsesStartsAgain(t *testing.T) {
	edgetest.Run(t, func(w *world) {
		start(w, "switch calm when=shop.errors>5% for=15s;")
		for range 3 {
			w.Get("/?status=500")
			time.Sleep(12 * time.Second)
			wantOn(w, false)
		}
		wantTrail(w)
	})
}

func TestEachCondition(t *testing.T) {
	for condition, target := range map[string]string{
		"shop.p99>500ms":   "/?delay=700ms",
		"shop.errors>5%":   "/?status=503",
		"shop.timeouts>5%": "/?delay=3s",
		"pair.retries>10%": "/pair",
		"narrow.shed>1%":   "/narrow?delay=1s",
		"few.refused>20%":  "/few",
	} {
		t.Run(condition, func(t *testing.T) {
			edgetest.Run(t, func(w *world) {
				w.Shop("9001")
				w.Start(`upstream shop { server 127.0.0.1:9001; }
					upstream pair { server 127.0.0.1:9009 max_fails=0; server 127.0.0.1:9001; }
					upstream narrow { server 127.0.0.1:9001; bulkhead max=1; }
					limit_zone few:1m token rate=1r/s capacity=1;
					switch calm when=load>9999 when=`+condition+` for=2s hold=1s;`, `
					location = /is { return 200 $edge_switch_calm; }
					location /pair { proxy_pass http://pair; }
					location /narrow { proxy_pass http://narrow; }
					location /few { limit few; proxy_pass http://shop; }
					location / { proxy_pass http://shop; proxy_read_timeout 2s; }`)
				browse(w, "/", 5*time.Second)
				wantOn(w, false)
				browse(w, target, 7*time.Second)
				wantOn(w, true)
				time.Sleep(16 * time.Second)
				wantOn(w, false)
			})
		})
	}
}

func TestConditionOnTheProcess(t *testing.T) {
	for condition, on := range map[string]bool{"memory>0%": true, "memory>99.9%": false} {
		edgetest.Run(t, func(w *world) {
			start(w, "switch calm when="+condition+" for=1s;")
			time.Sleep(3 * time.Second)
			wantOn(w, on)
		})
	}
}

func TestSchedule(t *testing.T) {
	edgetest.Run(t, func(w *world) {
		start(w, "switch calm from=2025-11-11T08:01:00+08:00 until=2025-11-11T00:02:00Z;")
		for _, step := range []struct {
			after time.Duration
			on    bool
		}{
			{time.Minute - time.Millisecond, false}, {2 * time.Millisecond, true},
			{time.Minute - 2*time.Millisecond, true}, {2 * time.Millisecond, false},
		} {
			time.Sleep(step.after)
			wantOn(w, step.on)
		}
		wantTrail(w, "on its schedule", "off its schedule")
	})
}

func TestOperatorOverridesThroughReloadsAndRestarts(t *testing.T) {
	for _, declared := range []string{"on", "until=2026-01-01T00:00:00Z", "on when=shop.errors>5% hold=1d"} {
		edgetest.Run(t, func(w *world) {
			start(w, "switch calm "+declared+";")
			wantOn(w, true)
			w.API("ops", "PUT switches/calm", `{"state": "off", "reason": "演练"}`).Want(200)
			wantOn(w, false)
			w.Must(w.Server.Reload())
			wantOn(w, false)
			w.Stop()
			w.Boot()
			time.Sleep(time.Minute)
			wantOn(w, false)
			w.API("ops", "PUT switches/calm", `{"state": "auto"}`).Want(200)
			wantOn(w, true)
			w.Stop()
			w.Boot()
			wantOn(w, true)
			wantTrail(w, "ops off 演练", "ops auto")
		})
	}
}

func TestSettingExpires(t *testing.T) {
	for name, meanwhile := range map[string]func(*world){
		"running":  func(*world) {},
		"reloaded": func(w *world) { w.Must(w.Server.Reload()) },
		"restarted": func(w *world) {
			w.Stop()
			w.Boot()
		},
	} {
		t.Run(name, func(t *testing.T) {
			edgetest.Run(t, func(w *world) {
				start(w, "switch calm;")
				end := time.Now().Add(30 * time.Minute)
				w.API("ops", "PUT switches/calm", `{"state": "on", "for": "30m"}`).Want(200)
				meanwhile(w)
				time.Sleep(time.Until(end) - time.Millisecond)
				wantOn(w, true)
				time.Sleep(2 * time.Millisecond)
				wantOn(w, false)
				wantTrail(w, "ops on", "auto expired; set by ops")
			})
		})
	}
}

func TestSettingExpiresWhileStopped(t *testing.T) {
	edgetest.Run(t, func(w *world) {
		start(w, "switch calm;")
		w.API("ops", "PUT switches/calm", `{"state": "on", "for": 60}`).Want(200)
		for range 2 {
			w.Stop()
			time.Sleep(time.Hour)
			w.Boot()
			wantOn(w, false)
			wantTrail(w, "ops on", "auto expired")
		}
	})
}

func TestLaterSettingCancelsTheExpiry(t *testing.T) {
	edgetest.Run(t, func(w *world) {
		start(w, "switch calm;")
		w.API("ops", "PUT switches/calm", `{"state": "on", "for": "1m"}`).Want(200)
		w.API("root", "PUT switches/calm", `{"state": "on"}`).Want(200)
		time.Sleep(2 * time.Minute)
		wantOn(w, true)
		wantTrail(w, "ops on", "root on")
	})
}

func TestWrongDeclarations(t *testing.T) {
	for text, want := range map[string]string{
		"switch a; switch a;":                 `duplicate switch "a"`,
		"switch off;":                         "invalid name",
		"switch a when=cpu;":                  "UPSTREAM.p99",
		"switch a when=cpu>80;":               "invalid threshold",
		"switch a when=cpu<80%;":              "expected one of",
		"switch a when=gone.errors>5%;":       `unknown upstream "gone"`,
		"switch a when=gone.refused>5%;":      `unknown zone "gone"`,
		"switch a for=5s;":                    "need a when=",
		"switch a from=tomorrow;":             "invalid time",
		"switch a sometimes;":                 "sometimes",
		"degrade gone;":                       `unknown switch "gone"`,
		"switch a; degrade a reach=far;":      "far",
		"switch a; degrade a methods=GET,;":   "invalid methods",
		"switch a; degrade off methods=POST;": "methods",
		"switch a from=2026-01-02T00:00:00Z until=2026-01-01T00:00:00Z;": "later than",
	} {
		w := edgetest.New(t)
		w.Configure(text, "")
		_, err := edge.Check(w.Options)
		if !strings.Contains(fmt.Sprint(err), want) || !strings.Contains(fmt.Sprint(err), "nginx.conf:2") {
			t.Errorf("%s: got %v, want %q and the line", text, err, want)
		}
	}
}
