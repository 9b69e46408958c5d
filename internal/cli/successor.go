package cli

import (
	"fmt"
	"net"
	"os"
	"time"

	"github.com/edge/edge/internal/edge"
	"github.com/edge/edge/internal/transport/sockets"
)

// inheritedNetwork is the network of a process that replaces another, whose listeners it uses.
type inheritedNetwork struct {
	edge.Network
	predecessor ipcConn
	unclaimed   map[string]net.Listener
}

// startAsSuccessor starts the server in place of the process that started this one; see [upgradeVariable].
func (p *process) startAsSuccessor(version string) error {
	predecessor, err := newIPCConn(os.NewFile(3, "line"))
	if err != nil {
		return fmt.Errorf("$%s is for edge's own use: %w", upgradeVariable, err)
	}
	defer predecessor.Close()
	inherited := &inheritedNetwork{p.options.Network, predecessor, map[string]net.Listener{}}
	p.options.Network = inherited
	p.options.AwaitTurn = func() error { return predecessor.exchange("loaded", "start") }
	if version != upgradeVersion {
		err = fmt.Errorf("this edge is too old to take over from that one (version %q of the hand-over); restart",
			version)
	} else {
		err = inherited.receiveListeners()
		if err == nil {
			err = p.start()
		}
	}
	if err != nil {
		_ = predecessor.send(upgradeMessage{Step: "failed", Error: err.Error()}, nil)
		return err
	}
	if p.helper() != nil {
		go p.provideAfter(os.Getppid())
	}
	inherited.takeOver(p.Server)
	return nil
}

func (h *inheritedNetwork) receiveListeners() error {
	for {
		var r upgradeMessage
		file, err := h.predecessor.receive(&r)
		if err != nil || r.Step == "load" {
			return err
		}
		h.unclaimed[r.Listener], err = adoptListener(file)
		if err != nil {
			return fmt.Errorf("taking over %s: %w", r.Listener, err)
		}
	}
}

// adoptListener closes file.
func adoptListener(file *os.File) (net.Listener, error) {
	defer file.Close()
	l, err := net.FileListener(file)
	if err != nil {
		return nil, err
	}
	return sockets.AdoptListener(l)
}

// Listen implements [edge.Network].
func (h *inheritedNetwork) Listen(address edge.Address, backlog int) (net.Listener, error) {
	if l := h.unclaimed[address.Name]; l != nil {
		delete(h.unclaimed, address.Name)
		return l, nil
	}
	return h.Network.Listen(address, backlog)
}

// takeOver tells the predecessor to go, and takes its connections.
func (h *inheritedNetwork) takeOver(server *edge.Server) {
	for _, l := range h.unclaimed {
		_ = l.Close()
	}
	clear(h.unclaimed)
	for _, l := range server.Listeners() {
		if unix, ok := l.(*net.UnixListener); ok {
			unix.SetUnlinkOnClose(true)
		}
	}
	_ = h.predecessor.SetDeadline(time.Now().Add(startTimeout))
	for err := h.predecessor.send(upgradeMessage{Step: "serving"}, nil); err == nil; {
		var r upgradeMessage
		var file *os.File
		file, err = h.predecessor.receive(&r)
		if file == nil { // the end, or one that met the limit on open files
			continue
		}
		socket, failure := net.FileConn(file)
		_ = file.Close()
		if failure == nil {
			socket, failure = sockets.AdoptConn(socket)
		}
		if failure == nil {
			server.Adopt(edge.IdleConn{
				Socket: socket, Listener: r.Listener, HandshakeDone: r.HandshakeDone, ProxySource: r.RelayedFrom,
				ProxyDestination: r.RelayedTo,
			})
		}
	}
}
