package registry

import (
	"context"

	"github.com/edge/edge/plugin"
)

// Zones holds those of limit_zone, limit_req_zone and limit_conn_zone.
var Zones = &plugin.Names[Zone]{Kind: "zone"}

// Zone is a limit that an operator can see and change. What it passes and refuses goes to its [ZoneMeter].
type Zone interface {
	// Settings returns what the configuration says, whatever overrides it.
	Settings() ZoneSettings
	// ParseKey reads a key as an operator writes it: in any spelling, or as its digest. The other methods take
	// that text, or the key's name. The error says what a key of the zone is; the key is then its digest.
	ParseKey(text string) (Key, error)
	// Check says why the zone could not obey o, if it could not. It changes nothing.
	Check(o Override) error
	// Override replaces all of the zone's overrides, and keeps its counts. Each has
	// passed Check, and has a key of its own. What one for a key leaves out comes
	// from the one for the zone, and then from the configuration.
	Override(all []Override)
	// Reset forgets the count of a key, or of all if it is empty. It may wait for
	// a disk or a store. For a zone with a store it is called on one node alone.
	// While its Loss is RestLost, a reset of all spares the keys that have been reset since.
	Reset(ctx context.Context, key string) error
	// Loss says which keys a total refuses because their counts are lost; "" for none.
	Loss() Loss
}

// Loss is which of a total's keys have lost their counts.
type Loss string

// The losses.
const (
	AllLost  Loss = "all keys"
	RestLost Loss = "keys not yet reset"
	SomeLost Loss = "some keys"
)

// Key is one key of a zone; the zero Key is the whole zone.
type Key struct {
	// Name is how it may be shown and stored: a digest if it may be a credential.
	Name string
	// ID is the same for all texts that mean the key.
	ID string
}

// ZoneSettings describes a zone in the words of the configuration. What does not apply is empty.
type ZoneSettings struct {
	Algorithm string `json:"algorithm"` // such as "token"; for nginx's zones, "limit_req" or "limit_conn"
	Key       string `json:"key,omitempty"`
	Rate      string `json:"rate,omitempty"`
	Capacity  string `json:"capacity,omitempty"`
	Max       string `json:"max,omitempty"`
	Window    string `json:"window,omitempty"`
	Store     string `json:"store,omitempty"`
}

// Override is an operator's change to a zone, in the words of the configuration,
// such as "30r/s" and "20m". An empty field changes nothing.
type Override struct {
	Key      string `json:"key,omitempty"` // empty for the whole zone
	Rate     string `json:"rate,omitempty"`
	Capacity string `json:"capacity,omitempty"`
	Max      string `json:"max,omitempty"`
}

// ZoneMeter counts a zone's decisions, and outlives reloads. A nil one counts nothing.
type ZoneMeter struct {
	passed, refused, wouldRefuse *Counter
	limited                      *topKeys
}

// MeterOf returns the meter of the zone of that name, or nil if nothing would read it. Call it in AfterParse or Build.
func MeterOf(c plugin.Config, zone string) *ZoneMeter {
	if !CountersEnabled(c) {
		return nil
	}
	name := "zone " + zone
	return &ZoneMeter{
		NewCounter(c, name+" passed"), NewCounter(c, name+" refused"), NewCounter(c, name+" dry run"),
		keepTopKeys(c, "limited keys of "+name),
	}
}

// Pass counts a request that the zone let through, at once or after a wait.
func (m *ZoneMeter) Pass() {
	if m != nil {
		m.passed.Inc()
	}
}

// Refuse counts a request that the zone refused or, in a dry run, would have. It takes the key's name,
// and neither keeps that nor waits.
func (m *ZoneMeter) Refuse(key []byte, dryRun bool) {
	if m == nil {
		return
	}
	m.limited.add(key)
	if dryRun {
		m.wouldRefuse.Inc()
	} else {
		m.refused.Inc()
	}
}

// ZoneCounts is a zone's decisions since the process started.
type ZoneCounts struct {
	Passed      int64 `json:"passed"`
	Refused     int64 `json:"refused"`
	WouldRefuse int64 `json:"would_refuse"`
}

// Counts reads the meter.
func (m *ZoneMeter) Counts() ZoneCounts {
	return ZoneCounts{m.passed.Value(), m.refused.Value(), m.wouldRefuse.Value()}
}

// MostLimited returns up to n of the keys that were refused most of late, the worst first.
func (m *ZoneMeter) MostLimited(n int) []KeyCount { return m.limited.top(n) }

// Age halves the weight of the refusals so far, so that MostLimited follows the present.
func (m *ZoneMeter) Age() { m.limited.halve() }
