package admin_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/edge/edge/internal/testkit/edgetest"
)

func login(w *fixture, from, user, password string) edgetest.Reply {
	return w.Do(edgetest.Request{
		Line: "GET /edge/api/status", From: from, Header: []string{edgetest.Login(user, password)},
	})
}

func TestFailedLoginsAreLimited(t *testing.T) {
	edgetest.Run(t, func(w *fixture) {
		startShop(w)
		const office, home = "10.0.0.1", "10.0.0.2"
		login(w, office, "ops", edgetest.Password).Want(200)
		for _, user := range []string{"root", "ops"} {
			for range 10 {
				login(w, office, user, "guess").Want(401)
			}
			login(w, office, user, "guess").Want(429).With("Retry-After", "6")
		}
		// A right guess must look like a wrong one, but whoever was in stays in, and others still get in.
		login(w, office, "root", edgetest.Password).Want(429)
		login(w, office, "ops", edgetest.Password).Want(200)
		login(w, office, "guest", edgetest.Password).Want(200)
		login(w, home, "root", edgetest.Password).Want(200)

		for i := range 10 {
			login(w, office, fmt.Sprint("user", i), "guess").Want(401)
		}
		w.Must(w.Server.Reload())
		login(w, office, "another", "guess").Want(429)
		time.Sleep(6 * time.Second)
		login(w, office, "root", edgetest.Password).Want(200)
		w.Get("/metrics").Has("edge_admin_failed_logins_total 30\n")
	})
}

func TestASessionLimitsPasswordGuesses(t *testing.T) {
	edgetest.Run(t, func(w *fixture) {
		startShop(w)
		login(w, "", "ops", edgetest.Password).Want(200)
		for range 100 {
			login(w, "", "ops", "guess")
		}
		login(w, "", "ops", edgetest.Password).Want(429)
	})
}

func TestConcurrentLogins(t *testing.T) {
	edgetest.Run(t, func(w *fixture) {
		startShop(w)
		for _, reply := range edgetest.Together(100, func(int) edgetest.Reply {
			return login(w, "", "ops", edgetest.Password)
		}) {
			reply.Want(200)
		}
		judged := 0
		for _, reply := range edgetest.Together(100, func(i int) edgetest.Reply {
			return login(w, fmt.Sprint("2001:db8::", i), "root", "guess")
		}) {
			if reply.Status != 429 {
				judged++
			}
		}
		if judged != 10 {
			t.Errorf("%d guesses from one /64 were judged, want 10", judged)
		}
	})
}

func TestUsersFileIsFollowed(t *testing.T) {
	edgetest.Run(t, func(w *fixture) {
		w.Start("switch reviews;", "location /edge/ { admin users=users; }")
		w.WantLogged("edge ctl passwd")
		login(w, "", "", "").Want(401)
		login(w, "", "ops", edgetest.Password).Want(401)

		w.Write("users", "\uFEFF# 值班\r\n\r\n"+strings.TrimSpace(strings.ReplaceAll(edgetest.Users, "\n", "\r\n")))
		login(w, "", "nobody", edgetest.Password).Want(401)
		w.API("ops", "PUT switches/reviews", `{"state": "on"}`).Want(200)

		w.Write("users", "ops:operator\n")
		login(w, "", "ops", edgetest.Password).Want(200)
		w.WantLogged("users:1")
		if err := w.Server.Reload(); !strings.Contains(fmt.Sprint(err), "users:1") {
			t.Errorf("the reload gave %v", err)
		}

		w.Write("users", strings.Replace(edgetest.Users, "ops:operator", "ops:viewer", 1))
		w.API("ops", "PUT switches/reviews", `{"state": "on"}`).Want(403)
		w.Must(os.Remove(w.Path("users")))
		login(w, "", "ops", edgetest.Password).Want(401)
	})
}

func TestSecretsStayOut(t *testing.T) {
	edgetest.Run(t, func(w *fixture) {
		w.Shop("9001")
		w.Start(shopHTTP+"store main redis://:redis-secret@127.0.0.1:9009; fleet main;", w.Admin()+shopServer)
		for range 3 {
			w.Get("/token", "Authorization: Bearer shopper-secret")
		}
		login(w, "", "typed-secret", "ops").Want(401)
		login(w, "", "ops", "wrong-secret").Want(401)
		seen := w.API("root", "PUT limits/tokens", `{"key": "Bearer shopper-secret", "max": 9}`).Want(200).
			Has("sha256:", "only this node").Body
		for _, path := range strings.Fields("status nodes switches limits upstreams audit caches") {
			seen += w.API("root", "GET "+path, "").Want(200).Body
		}
		seen += w.Get("/metrics").Body + w.Logged()
		for _, secret := range []string{"-secret", edgetest.Password, "$2y$"} {
			if at := strings.Index(seen, secret); at >= 0 {
				t.Errorf("%q got out: %.300s", secret, seen[max(at-200, 0):])
			}
		}
	})
}
