// Package switches decides whether each [Switch] is on: by an operator's override, or else by its schedule and
// each [Condition]. [Run] decides in the background, so a request only loads a flag.
package switches

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/ops/overrides"
	"github.com/edge/edge/plugin"
)

// Names holds the switches.
var Names = &plugin.Names[*Switch]{Kind: "switch"}

// The kind of the overrides for switches, and their values besides [overrides.Auto].
const (
	Kind = "switch"
	On   = "on"
	Off  = "off"
)

// Settings is what the configuration says of a switch.
type Settings struct {
	Name, Description string
	StartsOn          bool
	When              []*Condition
	For, Hold         time.Duration
	From, Until       time.Time
}

// Switch is one switch of one configuration.
type Switch struct {
	Settings
	*history
	on       atomic.Bool
	state    atomic.Pointer[State]
	override overrides.Override // its Value is empty if none holds
}

// history outlives reloads. Its lock also guards the override.
type history struct {
	mu        sync.Mutex
	heldSince map[string]time.Time // by the text of each condition that holds
	lastHeld  time.Time
	trigger   string // why the conditions have the switch on; empty if they do not
	last      *State
}

// State is a switch at one moment.
type State struct {
	On bool
	// Cause says why, for people.
	Cause string
	// Override is the operator's; its Value is empty if none holds.
	Override overrides.Override
	// Since is when it last turned on or off. Ends, if it is known, is the soonest that it may turn off.
	Since, Ends time.Time
}

// New returns a switch, with what it remembered before a reload.
func New(c plugin.Config, s Settings) *Switch {
	fresh := &history{}
	if s.StartsOn && s.When != nil {
		fresh.lastHeld = c.Clock().Now()
		fresh.trigger = "it starts on"
	}
	sw := &Switch{
		Settings: s,
		history:  plugin.Keep(c, "switch "+s.Name, func(old *history) *history { return cmp.Or(old, fresh) }),
	}
	// Until the configuration starts, as for init_by_lua.
	sw.set(&State{On: s.StartsOn})
	return sw
}

// IsOn costs one load.
func (s *Switch) IsOn() bool { return s.on.Load() }

// State returns the last decision.
func (s *Switch) State() *State { return s.state.Load() }

func (s *Switch) set(state *State) {
	s.state.Store(state)
	s.on.Store(state.On)
}

// decide sets the state, and reports whether the switch turned with no operator having a hand in it.
func (s *Switch) decide(now time.Time) (turnedItself bool) {
	next := s.automatic(now)
	next.Override = s.override
	if s.override.Value != "" {
		if next.On && next.Ends.Before(s.override.Until) || !next.On || s.override.Until.IsZero() {
			next.Ends = s.override.Until
		}
		next.On = s.override.Value == On
		next.Cause = "set by " + s.override.User
	}
	was := s.last
	next.Since = now
	if was != nil && was.On == next.On {
		next.Since = was.Since
	}
	s.last = &next
	s.set(&next)
	return was != nil && was.On != next.On && was.Override.Value == "" && next.Override.Value == ""
}

func (s *Switch) automatic(now time.Time) State {
	s.watchConditions(now)
	scheduled := !s.From.IsZero() || !s.Until.IsZero()
	switch {
	case scheduled && !now.Before(s.From) && (s.Until.IsZero() || now.Before(s.Until)):
		return State{On: true, Cause: "its schedule", Ends: s.Until}
	case s.trigger != "":
		return State{On: true, Cause: s.trigger, Ends: s.lastHeld.Add(s.Hold)}
	case len(s.heldSince) > 0:
		return State{Cause: "a condition holds, but not yet for " + s.For.String()}
	case s.When != nil:
		return State{Cause: "no condition holds"}
	case scheduled:
		return State{Cause: "its schedule"}
	}
	return State{On: s.StartsOn, Cause: "the configuration"}
}

func (s *Switch) watchConditions(now time.Time) {
	held := map[string]time.Time{}
	for _, c := range s.When {
		if value := c.read(); value > c.threshold {
			since := cmp.Or(s.heldSince[c.Text], now)
			held[c.Text] = since
			s.lastHeld = now
			if s.trigger == "" && now.Sub(since) >= s.For {
				s.trigger = c.Text + ", at " + c.show(value)
			}
		}
	}
	s.heldSince = held
	if s.When == nil || len(held) == 0 && now.Sub(s.lastHeld) >= s.Hold {
		s.trigger = ""
	}
}
