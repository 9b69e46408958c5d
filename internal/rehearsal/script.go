package rehearsal

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"syscall"

	"github.com/edge/edge/internal/edge"
	"github.com/edge/edge/internal/sim"
	"github.com/edge/edge/plugin"
)

// Call is a request that a stand-in got.
type Call struct {
	Target
	Method, URI string
	Header      http.Header
	Body        []byte
}

// Behaviour is how a stand-in acts: by one of its functions, or else always with its Answer.
type Behaviour struct {
	Answer
	HTTP func(*Call) Answer
	// Redis returns the reply to a command, as it goes on the wire.
	Redis func(command []string) []byte
}

// Script is [Backends] that do as they are told. Until then an upstream answers 200,
// unless it is a server of the configuration itself, and a script's socket is refused.
type Script struct {
	World *World // set it once that has started
	// Dialed, if given, sees each connection that is tried, and Called each request.
	Dialed func(Target, Fault)
	Called func(r plugin.Request, call *Call, a Answer)

	mu         sync.Mutex
	behaviours map[string]Behaviour
	peers      map[*standIn]*sim.Conn
}

// Names returns those that a target goes by, the most specific first.
func (t Target) Names() []string {
	names := []string{t.Address}
	if _, port, err := net.SplitHostPort(t.Address); err == nil && t.Host != "" {
		names = append(names, net.JoinHostPort(t.Host, port), t.Host)
	}
	if t.Upstream != "" {
		names = append(names, t.Upstream)
	}
	return names
}

// Set gives a behaviour to an upstream, a host or an address. Going down closes its connections.
func (s *Script) Set(name string, b Behaviour) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.behaviours == nil {
		s.behaviours = map[string]Behaviour{}
	}
	s.behaviours[name] = b
	for p, conn := range s.peers {
		if now, _ := s.find(p.to); now.Fault == Down && conn.Quiet(true) {
			conn.Reply(0, nil, io.EOF)
			delete(s.peers, p)
		}
	}
}

func (s *Script) find(to Target) (Behaviour, bool) {
	for _, name := range to.Names() {
		if b, ok := s.behaviours[name]; ok {
			return b, true
		}
	}
	return Behaviour{}, false
}

// Upstreams returns the names and addresses that a configuration proxies to.
func Upstreams(c plugin.Config) (names []string) {
	for _, s := range edge.Statements(c.HTTP()) {
		if s.Name == "upstream" || s.Name == "server" && s.Inner == nil {
			names = append(names, s.Args[0])
		} else if _, rest, _ := strings.Cut(strings.Join(s.Args, ""), "://"); s.Name == "proxy_pass" && !strings.HasPrefix(rest, "$") {
			names = append(names, rest[:strings.IndexAny(rest+"/", "/$")])
		}
	}
	return names
}

// Dial implements [Backends].
func (s *Script) Dial(ctx context.Context, to Target) (Peer, error) {
	s.mu.Lock()
	b, scripted := s.find(to)
	s.mu.Unlock()
	if !scripted && to.Upstream == "" && s.ownDoor(to) == nil {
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
	return &standIn{script: s, to: to}, nil
}

func (s *Script) ownDoor(to Target) *edge.Door {
	if s.World == nil {
		return nil
	}
	return s.World.ownDoor(to.Address)
}
