package waitingroom

import (
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/edge/edge/internal/control"
	"github.com/edge/edge/internal/room"
	"github.com/edge/edge/internal/uri"
	"github.com/edge/edge/plugin"
)

const (
	reasonWaiting plugin.Reason = "waiting_room"
	cookiePrefix                = "edge_room_"
)

// door is one waiting_room; nil is "off".
type door struct {
	at            *plugin.Statement
	room          *room.Room
	page          string
	stopsCritical bool
	lastPage      atomic.Pointer[ownPage]

	cookie, priority, reason, https, root, languages plugin.Var
}

var doorDirective = &plugin.Directive[*door]{
	Spec: plugin.Spec{
		Name: "waiting_room", In: plugin.AnyLevel, Args: plugin.Between(1, 3), Guards: true,
		Syntax: "NAME [page=FILE] [critical=stop] | off",
		Help:   "Lets in only those whom the room has admitted. The others get a page with their position; page= is a file under root.",
	},
	Parse: parseDoor,
}

func parseDoor(s *plugin.Statement) (*door, error) {
	if s.Args[0] == "off" {
		return nil, plugin.Params{}.Parse(s.Args[1:])
	}
	variable := func(name string) plugin.Var { return s.Config().Variable(s.Position, name) }
	d := &door{
		at: s, cookie: variable("cookie_" + cookiePrefix + s.Args[0]), priority: variable("edge_priority"), reason: variable("edge_reason"),
		https: variable("https"), root: variable("document_root"), languages: variable("http_accept_language"),
	}
	rooms.Bind(s, s.Args[0], &d.room)
	return d, plugin.Params{
		"page=":     plugin.Into(&d.page, parsePage),
		"critical=": plugin.Into(&d.stopsCritical, plugin.OneOf(map[string]bool{"stop": true})),
	}.Parse(s.Args[1:])
}

func parsePage(text string) (string, error) {
	if text == "" || strings.Contains(text, "$") || uri.Climbs([]byte(text)) {
		return "", errors.New("it must be a file under root, without variables")
	}
	return text, nil
}

// The door comes after the access rules, so that a client who is denied takes no place.
func build(b plugin.Block, chain plugin.Chain) error {
	if d, s := doorDirective.Find(b); d != nil && !control.Spares(b, s) {
		chain.Use(plugin.Prepare, d.handle)
		chain.Rescue(d.answer)
	}
	return nil
}

// visit is the rooms' part in a request.
type visit struct {
	passed  []*room.Room // which an internal redirect does not ask again
	verdict room.Verdict // of the room that said to wait
	waits   bool
}

func (v *visit) Release() { *v = visit{passed: v.passed[:0]} }

var visits = plugin.NewLocal[visit]()

func position(r plugin.Request) []byte {
	if v := visits.Get(r); v.waits {
		return strconv.AppendUint(r.Alloc(8), v.verdict.Position, 10)
	}
	return nil
}

func (d *door) handle(r plugin.Request) plugin.Outcome {
	v, priority := visits.Get(r), string(d.priority.Get(r))
	if slices.Contains(v.passed, d.room) || priority == "critical" && !d.stopsCritical || d.spares(r) {
		return plugin.Next()
	}
	var verdict room.Verdict
	if priority == "crawler" {
		verdict = d.room.Glance()
	} else {
		verdict = d.room.Visit(d.cookie.Get(r))
	}
	if verdict.Cookie != nil {
		d.setCookie(r, verdict.Cookie)
	}
	if verdict.Admitted {
		v.passed = append(v.passed, d.room)
		return plugin.Next()
	}
	v.verdict, v.waits = verdict, true
	return plugin.Outcome{Status: http.StatusServiceUnavailable, Reason: reasonWaiting, Rule: d.room.Name, RetryAfter: verdict.Refresh}
}

// spares lets a subrequest, or the error page of a refused request, past a door that is not its location's own.
func (d *door) spares(r plugin.Request) bool {
	isOwn := d.at.Block.Context() == plugin.Location && !d.at.Inherited(r.Block())
	return !isOwn && (r.IsSubrequest() || len(d.reason.Get(r)) > 0)
}

func (d *door) setCookie(r plugin.Request, value []byte) {
	attributes := "; Path=/; HttpOnly; SameSite=Lax"
	if len(d.https.Get(r)) > 0 {
		// A payment page that posts back from its own site must not make a buyer a newcomer.
		attributes = "; Path=/; HttpOnly; Secure; SameSite=None"
	}
	line := slices.Concat([]byte(cookiePrefix+d.room.Name+"="), value, []byte(attributes))
	r.AddFilter(func(r plugin.Request) plugin.Outcome {
		r.Response().Header.Add("Set-Cookie", line)
		return plugin.Next()
	})
}
