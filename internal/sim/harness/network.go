package harness

import (
	"context"
	"hash/crc32"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/edge/edge/internal/bucket"
	"github.com/edge/edge/internal/edge"
	"github.com/edge/edge/internal/modapi/simhook"
	"github.com/edge/edge/internal/sim"
	"github.com/edge/edge/plugin"
)

// Backends takes the place of all that a server connects to.
type Backends interface {
	Dial(ctx context.Context, to Target) (Peer, error)
}

// Target is what a server connects to.
type Target struct {
	Upstream string // empty for a script's socket
	Address  string
	Host     string // the name that the address was looked up by, if it was
}

// Peer is the far end of one connection.
type Peer interface {
	sim.Peer
	simhook.MockConn
}

// network is the [simhook.Simulation], and the [edge.Network] that has no way out.
type network struct {
	*Options
	dir string

	mu    sync.Mutex
	names map[string]string // by the addresses that were made up for them
}

func newNetwork(o *Options) (*network, error) {
	dir, err := os.MkdirTemp(o.Scratch, "edge-rehearsal-")
	return &network{Options: o, dir: dir, names: map[string]string{}}, err
}

func (n *network) close() { _ = os.RemoveAll(n.dir) } // it is temporary anyway

func (n *network) Scratch(path string) string {
	path = filepath.Clean("/" + path)
	if !strings.HasPrefix(path, n.dir+"/") {
		path = filepath.Join(n.dir, path)
	}
	_ = os.MkdirAll(filepath.Dir(path), 0o700) // whoever writes there learns what is wrong
	return path
}

const maxNames = 10_000

// LookupHost makes up an address, in the range that is set aside for benchmarks.
func (n *network) LookupHost(_ context.Context, host string) ([]string, error) {
	if host == "localhost" {
		return []string{"127.0.0.1"}, nil
	}
	sum := crc32.ChecksumIEEE([]byte(host))
	address := netip.AddrFrom4([4]byte{198, 18 | byte(sum>>16&1), byte(sum >> 8), byte(sum)}).String()
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.names) < maxNames {
		n.names[address] = host
	}
	return []string{address}, nil
}

func (n *network) DialContext(ctx context.Context, kind, address string) (net.Conn, error) {
	return n.Upstream("").DialContext(ctx, kind, address)
}

func (n *network) Upstream(name string) plugin.Dialer { return upstreamDialer{n, name} }

type upstreamDialer struct {
	*network
	upstream string
}

type upstreamConn struct {
	sim.Conn
	simhook.MockConn
}

func (d upstreamDialer) DialContext(ctx context.Context, _, address string) (net.Conn, error) {
	ip, _, _ := strings.Cut(address, ":")
	d.mu.Lock()
	to := Target{d.upstream, address, d.names[ip]}
	d.mu.Unlock()
	peer, err := d.Backends.Dial(ctx, to)
	if err != nil {
		return nil, err
	}
	l := &upstreamConn{MockConn: peer}
	l.Connect(d.Clock, peer)
	return l, nil
}

func (n *network) FastMode() bool { return n.Options.FastMode }

func (n *network) Note(r plugin.Request, at *plugin.Statement, what string, value []byte) {
	if n.Options.Note != nil {
		n.Options.Note(r, at, what, value)
	}
}

func (n *network) Charge(r plugin.Request, c simhook.Charge, engine bucket.Engine) (g bucket.Decision) {
	if n.Options.Charge != nil {
		g = n.Options.Charge(r, c, engine)
	} else {
		g = engine.Take(c.Request)
	}
	switch seen := observations.Get(r); {
	case c.DryRun && !g.OK:
		seen.dryRun = c.Zone
	case c.DryRun || !g.OK:
	case (g.Wait >= time.Millisecond || g.Ready() != nil) && g.Wait >= seen.delay:
		seen.delayedBy = c.Zone
		seen.delay = g.Wait
	}
	return g
}

func (*network) Listen(edge.Address, int) (net.Listener, error) {
	return make(nullListener), nil
}

type nullListener chan struct{}

func (l nullListener) Accept() (net.Conn, error) {
	<-l
	return nil, net.ErrClosed
}

func (l nullListener) Close() error {
	close(l)
	return nil
}

func (nullListener) Addr() net.Addr { return &net.TCPAddr{} }
