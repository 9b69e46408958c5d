package waitingroom

import (
	"bytes"
	"errors"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/base/priority"
	"github.com/edge/edge/internal/base/throttle"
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
	warming       *modapi.Warming
	page          string
	stopsCritical bool
	shareLog      throttle.Interval
	lastPage      atomic.Pointer[ownPage]

	cookie, https, root, languages plugin.Var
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
		at: s, warming: modapi.WarmingOf(s.Config()), cookie: variable("cookie_" + cookiePrefix + s.Args[0]),

		https: variable("https"), root: variable("document_root"), languages: variable("http_accept_language"),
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

// The check comes after the access rules, so that a client who is denied takes no seat.
func build(b plugin.Block, chain plugin.Chain) error {
	if len(rooms.All(b.Config())) == 0 {
		return nil
	}
	chain.Rescue(sendWaitingPage) // a carried check may refuse in any block
	d, s := roomDirective.Find(b)
	if d == nil {
		return nil
	}
	if d.page != "" {
		modapi.BlockOf(b).CopyFile(d.page)
	}
	scope := modapi.Scope{Critical: modapi.Never, AfterStop: modapi.OwnOnly}
	if d.stopsCritical {
		scope.Critical = modapi.OwnAndInherited
	}
	use := modapi.NewRule(b, s, scope)
	if use.NeverHolds() {
		return nil
	}
	modapi.ChainOf(chain).CheckOrder(&modapi.OrderCheck{
		Stage: modapi.CheckRoom,
		Run: func(r plugin.Request) plugin.Outcome {
			if !use.Holds(r, nil) {
				return plugin.Next()
			}
			return d.admit(r)
		},
		Carries:    func(r plugin.Request) bool { return use.Holds(r, nil) },
		RunCarried: d.admit,
	})
	return nil
}

func sendWaitingPage(r plugin.Request, o plugin.Outcome) bool {
	if o.Reason != reasonWaiting {
		return false
	}
	state := requestStates.Get(r)
	if state.waitsAt == nil {
		return false
	}
	state.waitsAt.answer(r, state.decision)
	return true
}

// requestState is the rooms' part in a request.
type requestState struct {
	passed   []*waitingroom.Room  // which an internal redirect does not ask again
	decision waitingroom.Decision // of the room that said to wait
	waitsAt  *rule
}

func (v *requestState) Release() { *v = requestState{passed: v.passed[:0]} }

var requestStates = plugin.NewLocal[requestState]()

func position(r plugin.Request) []byte {
	if v := requestStates.Get(r); v.waitsAt != nil {
		return strconv.AppendUint(r.Alloc(8), v.decision.Position, 10)
	}
	return nil
}

// admit asks the room, unless the request has passed it already.
func (d *rule) admit(r plugin.Request) plugin.Outcome {
	v := requestStates.Get(r)
	if slices.Contains(v.passed, d.room) || modapi.IsPreflight(r) || d.warming.Sent(r) {
		return plugin.Next()
	}
	if returnsCookie(r) {
		return d.takeCookieBack(r)
	}
	var decision waitingroom.Decision
	if modapi.PriorityOf(r) == priority.Crawler && onlyReads(r) {
		decision = d.room.AdmitWithoutCookie()
	} else {
		decision = d.room.Admit(d.visitor(r))
	}
	d.setCookie(r, decision)
	if decision.Admitted {
		v.passed = append(v.passed, d.room)
		return plugin.Next()
	}
	if decision.OverShare && d.shareLog.Allow(r.Start(), time.Minute) {
		r.Logf(plugin.Error, "this address has its %d places in waiting room %q; if it is a proxy's, "+
			"add set_real_ip_from", d.room.PerAddress, d.room.Name)
	}
	v.decision = decision
	v.waitsAt = d
	return plugin.Outcome{
		Status: http.StatusServiceUnavailable, Reason: reasonWaiting, Rule: d.room.Name, RetryAfter: decision.Refresh,
	}
}

func (d *rule) visitor(r plugin.Request) waitingroom.Visitor {
	return waitingroom.Visitor{
		Cookie: d.cookie.Get(r), Address: addressOf(r), Agent: r.Header().Get("User-Agent"),
	}
}

// addressOf believes a load balancer on a private network even without set_real_ip_from. A false address earns only a
// larger share, and one address for everybody would close the shop.
func addressOf(r plugin.Request) netip.Addr {
	own := r.ClientAddr().Addr()
	if !own.IsPrivate() {
		return own
	}
	var last []byte
	for list := range r.Header().Values("X-Forwarded-For") {
		last = list[bytes.LastIndexByte(list, ',')+1:]
	}
	forwarded, err := netip.ParseAddr(string(bytes.TrimSpace(last)))
	if err != nil {
		return own
	}
	return forwarded
}

// onlyReads is false too for a GET with a body, a WebSocket, and what a policy or proxy_method may make a write.
func onlyReads(r plugin.Request) bool {
	return modapi.IsRead(r) && r.Method() == r.SentMethod() && !modapi.TraitsOf(r.Block()).SetsMethod &&
		r.BodyLength() == 0 && r.Header().Get("Upgrade") == nil
}
