package main

import (
	"context"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/edge/edge/benchmarks/internal/process"
)

// environment is the processes and origins of one trial.
type environment struct {
	ctx     context.Context
	dir     string
	closers []func()
}

func runTrial(ctx context.Context, dir string, run func(*environment) error) error {
	ctx, cancel := context.WithTimeout(ctx, *trialTimeout)
	defer cancel()
	s := &environment{ctx: ctx, dir: dir}
	defer func() {
		for i := range s.closers {
			s.closers[len(s.closers)-1-i]()
		}
	}()
	return run(s)
}

// until gives up when the trial's time runs out.
func (s *environment) until(holds func() bool) {
	for !holds() && s.ctx.Err() == nil {
		time.Sleep(5 * time.Millisecond)
	}
}

// server is a process that can be killed, and started again on its port and files.
type server struct {
	*process.Server
	prefix string
	client *fasthttp.HostClient
}

func (s *environment) start(file, text string, command func(prefix string) *exec.Cmd) (*server, error) {
	started := new(server)
	var err error
	started.Server, err = process.Start(s.dir, map[string]string{file: text}, func(prefix string) *exec.Cmd {
		started.prefix = prefix
		return command(prefix)
	})
	if err != nil {
		return nil, err
	}
	started.client = &fasthttp.HostClient{
		Addr: "127.0.0.1:" + strconv.Itoa(started.Port), MaxConns: 1024, MaxIdemponentCallAttempts: 1,
	}
	s.closers = append(s.closers, started.kill)
	return started, nil
}

func (s *server) kill() {
	_ = s.Command.Process.Kill()
	_ = s.Command.Wait()
}

func (s *server) crash() error {
	s.kill()
	s.client.CloseIdleConnections() // or finding each one dead would count as time to restart
	again := exec.Command(s.Command.Path, s.Command.Args[1:]...)
	again.Dir = s.Command.Dir
	again.Stderr = s.Command.Stderr
	err := again.Start()
	if err == nil {
		s.Command = again
	}
	return err
}

// redis returns the server, and the directive that names it r.
func (s *environment) redis() (*server, string, error) {
	const settings = "port @PORT@\nbind 127.0.0.1\nsave \"\"\nappendonly yes\nappendfsync always\n"
	r, err := s.start("redis.conf", settings, func(prefix string) *exec.Cmd {
		return process.Command(s.ctx, "redis-server", filepath.Join(prefix, "redis.conf"), "--dir", prefix)
	})
	if err != nil {
		return nil, "", err
	}
	return r, fmt.Sprintf("store r redis://%s timeout=2s;", r.client.Addr), nil
}

// edge starts a node whose http block declares the zone "orders", and whose orders pass guards.
func (s *environment) edge(origin, http, guards string) (*server, error) {
	const conf = `pid edge.pid; error_log error.log crit; events { worker_connections 4096; }
http {
    access_log off; keepalive_requests 1000000;
    proxy_http_version 1.1; proxy_set_header Connection "";
    upstream shop { server %s; keepalive 256; }
    %s
    server {
        listen 127.0.0.1:@PORT@;
        location / { %s enqueue orders; }
        location = /result { queue_result orders; }
    }
}`
	return s.start("edge.conf", fmt.Sprintf(conf, origin, http, guards), func(prefix string) *exec.Cmd {
		return process.Command(s.ctx, *binary, "-p", prefix, "-c", filepath.Join(prefix, "edge.conf"))
	})
}

// origin returns the address of a new server.
func (s *environment) origin(handler fasthttp.RequestHandler) (string, error) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	s.closers = append(s.closers, func() { _ = listener.Close() })
	go func() { _ = (&fasthttp.Server{Handler: handler, Logger: nullLogger{}}).Serve(listener) }()
	return listener.Addr().String(), nil
}

type nullLogger struct{}

func (nullLogger) Printf(string, ...any) {}

// send makes a POST if there is a body. Its status is 0 if no answer came.
func (s *server) send(target, body, key string) (status int, location string) {
	request := fasthttp.AcquireRequest()
	response := fasthttp.AcquireResponse()
	defer fasthttp.ReleaseRequest(request)
	defer fasthttp.ReleaseResponse(response)
	request.SetRequestURI("http://shop.test" + target)
	if body != "" {
		request.Header.SetMethod(fasthttp.MethodPost)
		request.SetBodyString(body)
	}
	if key != "" {
		request.Header.Set("Idempotency-Key", key)
	}
	if s.client.DoTimeout(request, response, time.Minute) != nil {
		return 0, ""
	}
	return response.StatusCode(), string(response.Header.Peek("Location"))
}

// runClients runs n clients at once. Each repeats its turn until that reports false, or the trial's time runs out.
func (s *environment) runClients(n int, turn func(client int) bool) {
	var all sync.WaitGroup
	for client := range n {
		all.Go(func() {
			for again := true; again; {
				again = s.ctx.Err() == nil && turn(client)
			}
		})
	}
	all.Wait()
}
