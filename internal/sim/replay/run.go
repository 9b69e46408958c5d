package replay

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/internal/edge"
	"github.com/edge/edge/internal/modapi/simhook"
	"github.com/edge/edge/internal/sim/harness"
	"github.com/edge/edge/internal/sim/logparse"
	"github.com/edge/edge/internal/text/escape"
	"github.com/edge/edge/internal/text/hostnames"
	"github.com/edge/edge/plugin"
)

// run is one configuration that the log is played against.
type run struct {
	*harness.Simulation
	replay    *replay
	tally     *tally // nil in the run that refuses nobody
	endpoints map[string]harness.Endpoint
	key       []byte
	charged   map[string]*atomic.Bool // by zone

	sockets    int64 // that scripts have tried to open
	lastSocket harness.Target
	errors     Errors
}

// quietDirectives spares a replay the writing of what nobody would read.
var quietDirectives = map[string][]string{
	"proxy_pass_request_headers": {"off"}, "limit_req_log_level": {"info"}, "limit_conn_log_level": {"info"},
}

func (r *replay) startRun(file string, advisor *advisor) (_ *run, err error) {
	run := &run{replay: r, endpoints: map[string]harness.Endpoint{}}
	options := harness.Options{
		Setup: r.setup(file), Clock: r.clock, Backends: run, Log: run, FastMode: true, DirectiveArgs: quietDirectives,
	}
	if advisor != nil {
		options.Charge = advisor.charge
	} else if r.main == nil {
		options.Charge = run.charge
		run.charged = map[string]*atomic.Bool{}
		for _, s := range edge.Statements(r.config.HTTP()) {
			run.charged[harness.ZoneOf(s)] = new(atomic.Bool)
		}
	}
	run.Simulation, err = harness.Start(options)
	if err != nil {
		return nil, err
	}
	r.runs = append(r.runs, run)
	if advisor == nil {
		run.tally = newTally(r.from)
	}
	if _, found := run.FindEndpoint(r.To); !found {
		return nil, fmt.Errorf("no server of %s listens%s",
			file, map[bool]string{true: fmt.Sprint(" on port ", r.To.Port)}[r.To.Port != 0])
	}
	return run, nil
}

func (r *run) charge(_ plugin.Request, c simhook.Charge, engine bucket.Engine) bucket.Decision {
	if charged := r.charged[c.Zone]; charged != nil && !charged.Load() {
		charged.Store(true)
	}
	return engine.Take(c.Request)
}

// maxEndpoints bounds the memory of hosts, which clients choose.
const maxEndpoints = 10_000

func (r *run) endpoint(mapping *fieldMap, e *logparse.Entry) harness.Endpoint {
	scheme := e.Value(mapping.scheme)
	host := e.Value(mapping.host)
	port := e.Value(mapping.port)
	r.key = append(append(append(append(append(r.key[:0], scheme...), ' '), port...), ' '), host...)
	endpoint, found := r.endpoints[string(r.key)]
	if found {
		return endpoint
	}
	to := r.replay.To
	to.Host = cmp.Or(string(hostnames.FromHeader(host)), to.Host)
	number, _ := strconv.ParseUint(string(port), 10, 16)
	// The log may be of a server that had other ports, or no TLS.
	for _, guess := range []harness.Address{
		{
			Scheme: string(scheme), Host: to.Host, Port: cmp.Or(to.Port, uint16(number)),
		}, {Scheme: string(scheme), Host: to.Host, Port: to.Port}, to,
	} {
		endpoint, found = r.FindEndpoint(guess)
		if found {
			break
		}
	}
	if len(r.endpoints) == maxEndpoints {
		clear(r.endpoints)
	}
	r.endpoints[string(r.key)] = endpoint
	return endpoint
}

// expectedMessages starts the messages for what the report counts anyway.
var expectedMessages = []string{"limiting ", "delaying ", "access forbidden"}

// Write takes a line of the error log.
func (r *run) Write(line []byte) (int, error) {
	level, message := harness.CutLogLine(line)
	if !slices.Contains([]string{"error", "crit", "alert", "emerg"}, string(level)) ||
		slices.ContainsFunc(expectedMessages, func(start string) bool {
			return bytes.HasPrefix(message, []byte(start))
		}) {
		return len(line), nil
	}
	r.replay.mu.Lock()
	defer r.replay.mu.Unlock()
	const shown, longest, alike = 5, 400, 12
	text := string(message[:min(len(message), longest)])
	r.errors.Count++
	if len(r.errors.First) < shown && !slices.ContainsFunc(r.errors.First, func(known string) bool {
		return strings.HasPrefix(known, text[:min(len(text), alike)])
	}) {
		r.errors.First = append(r.errors.First, escape.Terminal(text))
	}
	return len(line), nil
}
