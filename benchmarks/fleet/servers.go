package main

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/valyala/fasthttp"
	"golang.org/x/crypto/bcrypt"

	"github.com/edge/edge/benchmarks/internal/process"
)

//go:embed node.conf
var nodeConf string

const user, password = "bench", "bench"

// fleet is a Redis, three nodes and an origin.
type fleet struct {
	ctx         context.Context
	dir         string
	err         error // the first failure of the rig itself, which ends the run
	redis       *process.Server
	redisArgs   []string
	nodes       []*node
	origin      *httptest.Server
	originCalls atomic.Int64
}

type node struct {
	*process.Server
	client *fasthttp.HostClient
}

func (f *fleet) ok(err error) bool {
	f.err = cmp.Or(f.err, err)
	return f.err == nil
}

func (f *fleet) start() {
	f.origin = httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		f.originCalls.Add(1)
		time.Sleep(200 * time.Millisecond)
	}))
	var err error
	f.redis, err = process.Start(f.dir, map[string]string{
		"redis.conf": "bind 127.0.0.1\nport @PORT@\nsave \"\"\n",
	}, func(prefix string) *exec.Cmd {
		f.redisArgs = []string{filepath.Join(prefix, "redis.conf"), "--dir", prefix}
		return process.Command(f.ctx, "redis-server", f.redisArgs...)
	})
	for f.ok(err) && len(f.nodes) < 3 {
		f.addNode()
	}
	f.untilCounted()
}

// untilCounted waits for a heartbeat, by which the nodes learn how many they are.
func (f *fleet) untilCounted() { time.Sleep(1500 * time.Millisecond) }

func (f *fleet) addNode() {
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
	if !f.ok(err) {
		return
	}
	conf := strings.NewReplacer("@REDIS@", strconv.Itoa(f.redis.Port), "@ORIGIN@", f.origin.URL).Replace(nodeConf)
	files := map[string]string{"nginx.conf": conf, "html/page": "ok", "users": user + ":admin:" + string(hash)}
	server, err := process.Start(f.dir, files, func(prefix string) *exec.Cmd {
		return process.Command(f.ctx, *binary, "-p", prefix, "-c", "nginx.conf")
	})
	if f.ok(err) {
		address := "127.0.0.1:" + strconv.Itoa(server.Port)
		f.nodes = append(f.nodes, &node{
			server, &fasthttp.HostClient{Addr: address, MaxConns: 1000, MaxConnWaitTimeout: requestTimeout},
		})
	}
}

func (f *fleet) stop() {
	for _, n := range f.nodes {
		n.client.CloseIdleConnections()
		n.Stop()
	}
	f.origin.Close()
	if f.redis != nil {
		f.kill()
	}
}

func (f *fleet) freeze() { f.ok(f.redis.Command.Process.Signal(syscall.SIGSTOP)) }
func (f *fleet) thaw()   { f.ok(f.redis.Command.Process.Signal(syscall.SIGCONT)) }

func (f *fleet) kill() {
	_ = f.redis.Command.Process.Kill()
	_ = f.redis.Command.Wait()
}

func (f *fleet) startRedis() {
	if command := process.Command(f.ctx, "redis-server", f.redisArgs...); f.ok(command.Start()) {
		f.redis.Command = command
	}
}

// usage is what Redis has spent.
type usage struct{ calls, cpuSeconds, bytes float64 }

func (f *fleet) usage() usage {
	info, err := process.Command(f.ctx, "redis-cli", "-p", strconv.Itoa(f.redis.Port), "info", "everything").Output()
	if err != nil {
		f.ok(fmt.Errorf("redis-cli: %w", err))
	}
	sum := func(names string) (total float64) {
		for _, match := range regexp.MustCompile(`(?m)^(?:`+names+`):(?:calls=)?([\d.]+)`).FindAllSubmatch(info, -1) {
			n, _ := strconv.ParseFloat(string(match[1]), 64)
			total += n
		}
		return total
	}
	// Redis counts the commands within scripts too, so these are the ones that only a node sends.
	// An XRANGE goes with an HGET.
	return usage{sum("cmdstat_(?:evalsha|eval|ping|xrange)"), sum("used_cpu_sys|used_cpu_user"), sum("used_memory")}
}

// spending returns what Redis spends while work runs.
func (f *fleet) spending(work func()) usage {
	before := f.usage()
	work()
	after := f.usage()
	return usage{after.calls - before.calls, after.cpuSeconds - before.cpuSeconds, after.bytes - before.bytes}
}
