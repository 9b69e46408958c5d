package harness

import (
	"context"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/edge/edge/internal/edge"
	"github.com/edge/edge/internal/sim"
	"github.com/edge/edge/plugin"
)

// Call is a request that a mock upstream got.
type Call struct {
	Target
	Method, URI string
	Header      http.Header
	Body        []byte
	At          time.Time
}

// Behaviour is how a mock acts: by one of its functions, or else always with its MockResponse.
type Behaviour struct {
	MockResponse
	HTTP func(*Call) MockResponse
	// Redis returns the reply to a command, as it goes on the wire.
	Redis func(command []string) []byte
}

// Mocks is [Backends] that do as they are told. Until then an upstream answers 200,
// unless it is a server of the configuration itself, and a script's socket is refused.
type Mocks struct {
	Simulation *Simulation // nil until Start
	// Dialed, if given, sees each connection that is tried, and Called each request.
	Dialed func(Target, Fault)
	Called func(r plugin.Request, call *Call, a MockResponse)

	clock      *sim.Clock
	mu         sync.Mutex
	behaviours map[string]Behaviour
	peers      map[*mockConn]*sim.Conn
}

// Start starts a simulation whose backends these are.
func (s *Mocks) Start(o Options) error {
	o.Backends = s
	s.clock = o.Clock
	w, err := Start(o)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Simulation = w
	return err
}

// Server is the target as the configuration names it.
func (t Target) Server() string {
	if _, port, err := net.SplitHostPort(t.Address); err == nil && t.Host != "" {
		return net.JoinHostPort(t.Host, port)
	}
	return t.Address
}

// Names returns those that a target goes by, the most specific first.
func (t Target) Names() []string {
	return slices.DeleteFunc([]string{t.Server(), t.Host, t.Upstream}, func(name string) bool { return name == "" })
}

// Set gives a behaviour to an upstream, a host or an address. Going down closes its connections.
func (s *Mocks) Set(name string, b Behaviour) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.behaviours == nil {
		s.behaviours = map[string]Behaviour{}
	}
	s.behaviours[name] = b
	for p, conn := range s.peers {
		if now, _ := s.find(p.to); now.Fault == Down && conn.IsIdle(true) {
			conn.Reply(0, nil, io.EOF)
			delete(s.peers, p)
		}
	}
}

func (s *Mocks) find(to Target) (Behaviour, bool) {
	for _, name := range to.Names() {
		if b, ok := s.behaviours[name]; ok {
			return b, true
		}
	}
	return Behaviour{}, false
}

// CheckUpstream refuses a name that is no upstream's.
// A host or an address is always taken, since a script may connect to any.
func CheckUpstream(c plugin.Config, name string) error {
	var names []string
	for _, s := range edge.Statements(c.HTTP()) {
		if s.Name == "upstream" || s.Name == "server" && s.Inner == nil {
			names = append(names, s.Args[0])
		} else if _, rest, _ := strings.Cut(strings.Join(s.Args, ""), "://"); s.Name == "proxy_pass" &&
			!strings.HasPrefix(rest, "$") {
			names = append(names, rest[:strings.IndexAny(rest+"/", "/$")])
		}
	}
	if slices.Contains(names, name) || strings.ContainsAny(name, ".:") {
		return nil
	}
	return UnknownName("upstream", name, names)
}

// Dial implements [Backends].
func (s *Mocks) Dial(ctx context.Context, to Target) (Peer, error) {
	s.mu.Lock()
	b, scripted := s.find(to)
	s.mu.Unlock()
	if !scripted && to.Upstream == "" && s.ownListener(to) == nil {
		b.Fault = Down
	}
	if s.Dialed != nil {
		s.Dialed(to, b.Fault)
	}
	switch b.Fault {
	case Down:
		return nil, syscall.ECONNREFUSED
	case Unreachable:
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return &mockConn{mocks: s, to: to}, nil
}

func (s *Mocks) ownListener(to Target) *edge.VirtualListener {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.Simulation == nil {
		return nil
	}
	return s.Simulation.ownListener(to.Address)
}
