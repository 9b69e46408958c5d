package cli_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/edge/edge/internal/testkit/edgetest"
)

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) write(name, text string) {
	s.must(os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o644))
}

// install puts a script where the server's binary is, as a package manager would.
func (s *site) install(script string) {
	path := filepath.Join(s.dir, "edge")
	// Another process writes it, or a fork by a parallel test could hold it open, and it would be busy.
	s.must(exec.Command("sh", "-c", `printf '#!/bin/sh\n%s\n' "$1" > "$0.new" && chmod +x "$0.new" && mv "$0.new" "$0"`,
		path, script).Run())
}

func (s *site) installEdge() {
	self, err := os.Executable()
	s.must(err)
	path := filepath.Join(s.dir, "edge")
	_ = os.Remove(path)
	s.must(os.Symlink(self, path))
}

// launch starts a server that can be upgraded. Whichever process has the pid file in the end is stopped.
func (s *site) launch(main, http, server string, env ...string) {
	s.write("nginx.conf",
		fmt.Sprintf("pid edge.pid; error_log error.log notice; %s\nhttp { access_log off; %s\n"+
			"server { listen %s; %s } }", main, http, s.address, server))
	s.installEdge()
	command := exec.Command("./edge", "-c", "nginx.conf")
	command.Env = append(s.command().Env, env...)
	command.Dir = s.dir
	command.Stderr = os.Stderr
	s.must(command.Start())
	go func() { _ = command.Wait() }()
	s.Cleanup(func() {
		if pid := s.pid(); pid > 0 {
			_ = syscall.Kill(pid, syscall.SIGTERM)
			s.await("the end", func() bool { return !s.holds("edge.pid", "")() })
		}
		log, _ := os.ReadFile(filepath.Join(s.dir, "error.log"))
		if s.Failed() {
			s.Logf("%s", log)
		}
	})
	s.await("the start", s.holds("error.log", "listening on"))
}

func (s *site) pid() int {
	text, _ := os.ReadFile(filepath.Join(s.dir, "edge.pid"))
	pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return pid
}

// upgrade returns once the old process has passed its connections on.
func (s *site) upgrade() {
	s.Helper()
	old := s.pid()
	s.run(0, "", "-s", "upgrade")
	s.await("the old process's leaving", s.holds("error.log", fmt.Sprintf(" %d#0: stopping", old)))
}

func (s *site) failUpgrade(cause string) {
	s.Helper()
	old := s.pid()
	s.must(syscall.Kill(old, syscall.SIGUSR2))
	s.await(cause, s.holds("error.log", "the old process stays: "+cause))
	if s.pid() != old {
		s.Errorf("the pid file names %d, and not %d", s.pid(), old)
	}
}

// keepAliveConn is one connection, which is never made again.
type keepAliveConn struct {
	net.Conn
	in *bufio.Reader
}

func (s *site) keepAlive(network, address, greeting string) keepAliveConn {
	conn, err := net.Dial(network, address)
	s.must(err)
	s.Cleanup(func() { _ = conn.Close() })
	fmt.Fprint(conn, greeting)
	return keepAliveConn{conn, bufio.NewReader(conn)}
}

func (c keepAliveConn) get() string {
	fmt.Fprint(c, "GET / HTTP/1.1\r\nHost: shop.test\r\n\r\n")
	response, err := http.ReadResponse(c.in, nil)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

func (s *site) do(client *http.Client, method, url, body string) (int, string) {
	// A body that cannot be read twice keeps the client from hiding a dropped connection.
	request, _ := http.NewRequest(method, url, io.MultiReader(strings.NewReader(body)))
	request.SetBasicAuth("root", edgetest.Password)
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func (s *site) post(path, body string) (int, string) {
	return s.do(&http.Client{
		Transport: &http.Transport{DisableKeepAlives: true},
	}, http.MethodPost, "http://"+s.address+path, body)
}

// runClients runs work again and again for each client, until the function that it returns is called.
func runClients(clients []*http.Client, work func(*http.Client)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var all sync.WaitGroup
	for _, client := range clients {
		all.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
				work(client)
			}
			client.CloseIdleConnections()
		})
	}
	return func() {
		cancel()
		all.Wait()
	}
}

func mixedClients() (all []*http.Client) {
	for _, transport := range []*http.Transport{{}, {}, {}, {DisableKeepAlives: true}, {DisableKeepAlives: true}} {
		all = append(all, &http.Client{Transport: transport})
	}
	return all
}

func TestUpgradeKeepsConnections(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	relayed := newSite(t).address
	socket := filepath.Join(s.dir, "s")
	notices, err := net.ListenPacket("unixgram", filepath.Join(s.dir, "n"))
	s.must(err)
	defer notices.Close()
	s.launch("working_directory /;", "", fmt.Sprintf(`listen %s proxy_protocol; listen unix:%s;
		location / { return 200 "$pid $proxy_protocol_addr"; }
		location /slow { content_by_lua_block {
			ngx.log(ngx.ERR, "begun") while not io.open(ngx.config.prefix() .. "go") do ngx.sleep(0.01) end ngx.print("order")
		} }`, relayed, socket), "NOTIFY_SOCKET="+notices.LocalAddr().String())
	idle := map[keepAliveConn]string{
		s.keepAlive("tcp", s.address, ""): "", s.keepAlive("unix", socket, ""): "",
		s.keepAlive("tcp", relayed, "PROXY TCP4 192.0.2.7 192.0.2.1 1 2\r\n"): "192.0.2.7",
	}
	slow := make(chan string)
	go func() { slow <- s.get("/slow") }()
	s.await("the slow request", s.holds("error.log", "begun"))
	defer runClients(mixedClients(), func(client *http.Client) {
		if status, text := s.do(client, http.MethodPost, "http://"+s.address, "x"); status != http.StatusOK {
			t.Errorf("during an upgrade: %d %s", status, text)
		}
	})()

	for round := range 3 {
		if round > 0 {
			s.upgrade()
		}
		for conn, client := range idle {
			got := conn.get()
			want := fmt.Sprint(s.pid(), " ", client)
			if got != want {
				t.Errorf("round %d, %v: got %q, want %q", round, conn.RemoteAddr(), got, want)
			}
		}
		notice := make([]byte, 100)
		if n, _, _ := notices.ReadFrom(notice); string(notice[:n]) != fmt.Sprintf("MAINPID=%d\nREADY=1", s.pid()) {
			t.Errorf("systemd was told %q", notice[:n])
		}
	}
	s.write("go", "")
	if <-slow != "order" {
		t.Error("the slow request was cut off")
	}
	if got := s.keepAlive("unix", socket, "").get(); got != fmt.Sprint(s.pid(), " ") {
		t.Errorf("a new connection to the Unix socket got %q", got)
	}
}

func TestUpgradeUnderTLS(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	s.must(err)
	s.must(os.WriteFile(filepath.Join(s.dir, "tls.pem"), append(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), 0o600))
	user := ""
	secure := newSite(t).address
	if os.Geteuid() == 0 { // then only the helper can start a successor that can read the key
		user = "user nobody;"
		s.must(os.Chmod(s.dir, 0o755))
		s.must(os.Chmod(filepath.Dir(s.dir), 0o755))
	}
	s.launch(user, "limit_zone stock:1m total max=1000000;",
		"listen "+secure+` ssl http2; ssl_certificate tls.pem; ssl_certificate_key tls.pem;
		location / { limit stock; echo $pid; }`)
	var clients []*http.Client
	for _, http2 := range []bool{false, true} {
		trust := &tls.Config{RootCAs: donor.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs}
		clients = append(clients, &http.Client{
			Transport: &http.Transport{TLSClientConfig: trust, ForceAttemptHTTP2: http2},
		})
	}
	var last sync.Map
	defer runClients(clients, func(client *http.Client) {
		// After a GOAWAY, a client sends again what the server did not take, if it can.
		response, err := client.Post("https://"+secure, "", strings.NewReader("x"))
		if err != nil {
			t.Error(err)
			return
		}
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		last.Store(client, string(text))
		if response.StatusCode != http.StatusOK {
			t.Errorf("%s: %s", response.Proto, response.Status)
		}
	})()
	for round := range 3 {
		if round > 0 {
			s.upgrade()
		}
		for _, client := range clients {
			s.await("an answer from the new process", func() bool {
				text, _ := last.Load(client)
				return text == fmt.Sprintln(s.pid())
			})
		}
	}
	s.install("exit 3")
	s.failUpgrade("the other process ended")
}

func TestUpgradeKeepsQueuedRequests(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var accepted, delivered []string
	origin := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		order, _ := io.ReadAll(r.Body)
		time.Sleep(10 * time.Millisecond) // so that there is a backlog, and always one in delivery
		mu.Lock()
		defer mu.Unlock()
		delivered = append(delivered, string(order))
	}))
	defer origin.Close()
	s := newSite(t)
	s.launch("", "upstream shop { server "+origin.Listener.Addr().String()+"; } queue_zone orders upstream=shop;",
		"location / { enqueue orders; } location /result { queue_result orders; }")
	stop := runClients(mixedClients()[:1], func(client *http.Client) {
		order := strconv.Itoa(len(accepted))
		if status, text := s.do(client, http.MethodPost, "http://"+s.address, order); status != http.StatusAccepted {
			t.Errorf("during an upgrade: %d %s", status, text)
		}
		accepted = append(accepted, order)
	})
	defer stop()
	s.upgrade()
	s.upgrade()
	stop()
	s.await("the deliveries", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return slices.Contains(delivered, accepted[len(accepted)-1])
	})
	if !slices.Equal(delivered, accepted) {
		t.Errorf("of %d orders, these were delivered: %v", len(accepted), delivered)
	}
}

func TestUpgradeKeepsState(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	arrived := make(chan struct{}, 1)
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/buy/declined" {
			arrived <- struct{}{}
			time.Sleep(1500 * time.Millisecond)
			w.WriteHeader(http.StatusPaymentRequired)
		}
	}))
	defer origin.Close()
	s.write("users", edgetest.Users)
	s.launch("", `switch reviews; waiting_room_zone sale active=1; limit_zone stock:1m total max=$arg_max;
		init_by_lua_block { assert(not io.open("poison"), "poisoned") }`, `
		location /edge/ { admin users=users; }
		location /sale { waiting_room sale; echo inside; }
		location /switch { return 200 $edge_switch_reviews; }
		location /buy { limit stock; proxy_pass `+origin.URL+`; }`)
	status, text := s.do(http.DefaultClient, http.MethodPut, "http://"+s.address+"/edge/api/switches/reviews",
		`{"state": "on"}`)
	if status != http.StatusOK {
		t.Fatal(status, text)
	}
	var sold atomic.Int64
	stop := runClients(mixedClients(), func(client *http.Client) {
		status, text := s.do(client, http.MethodPost, "http://"+s.address+"/buy?max=1000000", "x")
		if status != http.StatusOK {
			t.Errorf("during an upgrade: %d %s", status, text)
		}
		sold.Add(1)
	})
	defer stop()

	s.install("exit 3")
	s.failUpgrade("the other process ended")
	s.installEdge()
	s.write("poison", "")
	s.failUpgrade("init_by_lua error") // after the store has been handed over
	s.must(os.Remove(filepath.Join(s.dir, "poison")))
	s.get("/sale")
	s.get("/sale")
	s.must(syscall.Kill(s.pid(), syscall.SIGUSR2))
	s.await("the upgrade", s.holds("error.log", "#0: stopping"))
	if got := s.get("/sale"); strings.Contains(got, "inside\n") {
		t.Error("the waiting room has forgotten its visitors")
	}
	go s.post("/buy/declined?max=1000000", "x")
	<-arrived
	s.upgrade()
	stop()

	oneMore := fmt.Sprint("/buy?max=", sold.Load()+1)
	first, _ := s.post(oneMore, "x")
	if second, _ := s.post(oneMore, "x"); first != http.StatusOK || second != http.StatusTooManyRequests {
		t.Errorf("after %d sales, the last unit got %d and the one after it %d", sold.Load(), first, second)
	}
	if got := s.get("/switch"); got != "1" {
		t.Errorf("the switch is %q", got)
	}
}
