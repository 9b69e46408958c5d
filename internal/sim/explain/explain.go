// Package explain is "edge explain": it prints one request's way through a configuration.
//
// [Run] sends the request to a simulation. A trace collects a row for each line of the configuration that it meets,
// and for events such as a call to an upstream.
package explain

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/edge/edge/internal/sim"
	"github.com/edge/edge/internal/sim/harness"
	"github.com/edge/edge/plugin"
)

// Options is a request, and the state of the server that it meets.
type Options struct {
	harness.Setup
	Request   harness.Request
	Switches  []string // NAME, or NAME=off
	Upstreams []string // NAME=BEHAVIOUR
	At        time.Time
	// Earlier is how many times the same request comes first, one after the other.
	Earlier int
}

// Run explains a request.
func Run(out io.Writer, o Options) error {
	if _, err := harness.Inspect(o.Setup); err != nil {
		return err
	}
	clock := sim.NewClock(o.At)
	defer clock.Close()
	t := &trace{guards: map[plugin.Block][]*plugin.Statement{}}
	mocks := &harness.Mocks{Dialed: t.dialed, Called: t.called}
	err := mocks.Start(harness.Options{
		Setup: o.Setup, Clock: clock, Log: t, Built: t.built, Enter: t.enter, Trace: t.step, Note: t.note,
		Charge: t.charge,
	})
	if err != nil {
		return err
	}
	w := mocks.Simulation
	defer w.Stop()
	t.simulation = w
	if err := o.configureMocks(w, mocks); err != nil {
		return err
	}
	for range o.Earlier {
		if _, err := send(w, o.Request); err != nil {
			return err
		}
	}
	o.Request.Arrive = t.arrive
	o.Request.Leave = t.leave
	response, err := send(w, o.Request)
	if err != nil {
		return err
	}
	return t.print(out, response)
}

func send(w *harness.Simulation, r harness.Request) (*harness.Response, error) {
	response, err := w.Send(r)
	if err != nil {
		return nil, err
	}
	return response, w.Await(response)
}

func (o *Options) configureMocks(w *harness.Simulation, mocks *harness.Mocks) error {
	if err := w.SetSwitches(o.Switches); err != nil {
		return err
	}
	for _, arg := range o.Upstreams {
		name, behaviour, ok := strings.Cut(arg, "=")
		if !ok {
			return fmt.Errorf("invalid --upstream %q, expected such as shop=down", arg)
		}
		if err := harness.CheckUpstream(w.Config, name); err != nil {
			return err
		}
		answer, err := harness.ParseMockResponse(behaviour)
		if err != nil {
			return err
		}
		mocks.Set(name, harness.Behaviour{MockResponse: answer})
	}
	return nil
}
