package waitingroom

import (
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/text/uri"
	"github.com/edge/edge/internal/waitingroom"
	"github.com/edge/edge/plugin"
)

const (
	reasonWaiting = plugin.Reason("waiting_room")
	cookiePrefix  = "edge_room_"
)

// rule is one waiting_room; nil is "off".
type rule struct {
	at            *plugin.Statement
	room          *waitingroom.Room
	page          string
	stopsCritical bool
	lastPage      atomic.Pointer[ownPage]

	cookie, priority, reason, https, root, languages plugin.Var
}

var roomDirective = &plugin.Directive[*rule]{
	Spec: plugin.Spec{
		Name: "waiting_room", In: plugin.AnyLevel, Args: plugin.Between(1, 3), Guards: true,
		Syntax: "NAME [page=FILE] [critical=stop] | off",
		Help: "Lets in only those whom the room has admitted. The others get a page with their position; " +
			"page= is a file under root.",
	},
	Parse: parseRule,
}

func parseRule(s *plugin.Statement) (*rule, error) {
	if s.Args[0] == "off" {
		return nil, plugin.Params{}.Parse(s.Args[1:])
	}
	variable := func(name string) plugin.Var { return s.Config().Variable(s.Position, name) }
	d := &rule{
		at: s, cookie: variable("cookie_" + cookiePrefix + s.Args[0]), priority: variable("edge_priority"),
		reason: variable("edge_reason"),
		https:  variable("https"), root: variable("document_root"), languages: variable("http_accept_language"),
	}
	rooms.Bind(s, s.Args[0], &d.room)
	return d, plugin.Params{
		"page=":     plugin.Into(&d.page, parsePage),
		"critical=": plugin.Into(&d.stopsCritical, plugin.OneOf(map[string]bool{"stop": true})),
	}.Parse(s.Args[1:])
}

func parsePage(text string) (string, error) {
	if text == "" || strings.Contains(text, "$") || uri.HasTraversal([]byte(text)) {
		return "", errors.New("it must be a file under root, without variables")
	}
	return text, nil
}

// The door comes after the access rules, so that a client who is denied takes no place.
func build(b plugin.Block, chain plugin.Chain) error {
	if len(rooms.All(b.Config())) == 0 {
		return nil
	}
	// A write that was shed before its door must not get round it to a backup.
	step := b.Config().FindVariable("edge_fallback")
	chain.Use(plugin.Prepare, func(r plugin.Request) plugin.Outcome {
		if r.Redirects() == 0 || modapi.IsRead(r) || len(step.Get(r)) == 0 {
			return plugin.Next()
		}
		return modapi.Collect[*rule](r)
	})
	d, s := roomDirective.Find(b)
	if d != nil && !modapi.IsExemptFrom(b, s) {
		chain.Use(plugin.Prepare, d.handle)
		chain.Rescue(d.follow)
	}
	chain.Rescue(rescue)
	return nil
}

// follow rescues nothing, but sees each request that is stopped.
func (d *rule) follow(r plugin.Request, _ plugin.Outcome) bool {
	if d.holds(r, requestStates.Get(r).stopped) {
		modapi.Owe(r, d)
	}
	return false
}

func rescue(r plugin.Request, o plugin.Outcome) bool {
	v := requestStates.Get(r)
	v.stopped = true
	if o.Reason != reasonWaiting || v.waitsAt == nil {
		return false
	}
	v.waitsAt.answer(r, v.decision)
	return true
}

// requestState is the rooms' part in a request.
type requestState struct {
	passed   []*waitingroom.Room  // which an internal redirect does not ask again
	decision waitingroom.Decision // of the room that said to wait
	waitsAt  *rule
	stopped  bool // by anything, here or in an earlier location
}

func (v *requestState) Release() { *v = requestState{passed: v.passed[:0]} }

var requestStates = plugin.NewLocal[requestState]()

func position(r plugin.Request) []byte {
	if v := requestStates.Get(r); v.waitsAt != nil {
		return strconv.AppendUint(r.Alloc(8), v.decision.Position, 10)
	}
	return nil
}

func (d *rule) handle(r plugin.Request) plugin.Outcome {
	if !d.holds(r, len(d.reason.Get(r)) > 0) {
		return plugin.Next()
	}
	return d.Collect(r)
}

// Collect implements [native.Toll].
func (d *rule) Collect(r plugin.Request) plugin.Outcome {
	v := requestStates.Get(r)
	if slices.Contains(v.passed, d.room) {
		return plugin.Next()
	}
	var decision waitingroom.Decision
	if string(d.priority.Get(r)) == "crawler" {
		decision = d.room.AdmitWithoutCookie()
	} else {
		decision = d.room.Admit(d.cookie.Get(r))
	}
	if decision.Cookie != nil {
		d.setCookie(r, decision.Cookie)
	}
	if decision.Admitted {
		v.passed = append(v.passed, d.room)
		return plugin.Next()
	}
	v.decision = decision
	v.waitsAt = d
	return plugin.Outcome{
		Status: http.StatusServiceUnavailable, Reason: reasonWaiting, Rule: d.room.Name, RetryAfter: decision.Refresh,
	}
}

// holds reports whether the door is for r. A subrequest, or the page for a refusal, meets only its location's own.
func (d *rule) holds(r plugin.Request, isPage bool) bool {
	if !d.stopsCritical && string(d.priority.Get(r)) == "critical" {
		return false
	}
	isOwn := d.at.Block.Context() == plugin.Location && !d.at.Inherited(r.Block())
	return isOwn || !r.IsSubrequest() && !isPage
}

func (d *rule) setCookie(r plugin.Request, value []byte) {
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
