// Package waitingroom lets a set number of visitors in, and has the others wait their turn.
//
// The room itself is in internal/waitingroom. Here a rule is one waiting_room directive, which runs as an order
// check (rule.go), sets the cookie (cookie.go), and answers those who must wait with the
// waiting page (page.go).
package waitingroom

import (
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/modapi/registry"
	"github.com/edge/edge/internal/storage/redis"
	"github.com/edge/edge/internal/waitingroom"
	"github.com/edge/edge/plugin"
)

// Module is waiting_room_zone and waiting_room.
var Module = plugin.Module{
	Name:       "waitingroom",
	Directives: []plugin.Declaration{zoneDirective, roomDirective},
	Variables: []plugin.Variable{{
		Name: "edge_room_position",
		Help: "The position in line of a visitor who was told to wait; 0 if there is none yet.",
		Get:  position,
	}},
	Build: build,
}

var rooms = &plugin.Names[*waitingroom.Room]{Kind: "waiting room"}

// The name becomes part of a cookie's.
var validName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,64}$`)

var zoneDirective = &plugin.Directive[*waitingroom.Room]{
	Spec: plugin.Spec{
		Name: "waiting_room_zone", In: plugin.HTTP, Args: plugin.AtLeast(2), Repeat: true,
		Syntax: "NAME active=N | active=auto [upstream=UPSTREAM] [session=5m] [opens=TIME] " +
			"[per_address=90 | off] [per_cookie=8 | off] [store=NAME | local]",
		Help: "Declares a waiting room: so many visitors inside, each until a session passes without a request.",
	},
	Parse: parseZone,
}

func parseZone(s *plugin.Statement) (*waitingroom.Room, error) {
	c := s.Config()
	r := &waitingroom.Room{Name: s.Args[0], Active: -1, Session: 5 * time.Minute, PerAddress: 90, PerCookie: 8}
	var upstream *string
	var store string
	err := plugin.Params{
		"active=":      plugin.Into(&r.Active, parseActive),
		"upstream=":    plugin.Into(&upstream, parseName),
		"session=":     plugin.Into(&r.Session, plugin.ParseDuration),
		"opens=":       plugin.Into(&r.Opens, modapi.ParseTime),
		"store=":       plugin.Into(&store, parseStore),
		"per_address=": plugin.Into(&r.PerAddress, numberOrOff(1000)),
		"per_cookie=":  plugin.Into(&r.PerCookie, numberOrOff(100)),
	}.Parse(s.Args[1:])
	switch {
	case !validName.MatchString(r.Name):
		return nil, fmt.Errorf("invalid name %q, it must have 1 to 64 letters, digits or _.-", r.Name)
	case err != nil:
		return nil, err
	case r.Active < 0:
		return nil, errors.New("it needs active=N or active=auto")
	case r.Active == 0 && upstream == nil:
		return nil, errors.New("active=auto needs upstream=, whose gate it follows")
	case r.Session <= 0:
		return nil, errors.New("session= must be more than 0")
	}
	registry.BindStore(s, "waiting room", r.Name, store, redis.Stores, &r.Store)
	if upstream != nil {
		registry.Upstreams.Bind(s, *upstream, &r.Upstream)
	}
	c.AfterParse(func() error {
		if r.Active == 0 && r.Upstream.Status().Limit == 0 {
			return s.Place(fmt.Errorf(
				"active=auto follows a gate, and upstream %q has none; add adaptive or bulkhead to it", *upstream))
		}
		r.Run(s)
		return nil
	})
	if err := rooms.Define(c, r.Name, r); err != nil {
		return nil, err
	}
	return r, registry.Rooms.Define(c, r.Name, r)
}

func parseActive(text string) (int, error) {
	if text == "auto" {
		return 0, nil
	}
	return plugin.NumberIn(1, waitingroom.MaxActive)(text)
}

func numberOrOff(most int) func(string) (int, error) {
	return func(text string) (int, error) {
		if text == "off" {
			return 0, nil
		}
		return plugin.NumberIn(1, most)(text)
	}
}

func parseStore(text string) (string, error) {
	if text == "" {
		return "", errors.New("it needs a name")
	}
	return text, nil
}

func parseName(text string) (*string, error) { return &text, nil }
