package edge

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/base/disk"
	"github.com/edge/edge/internal/transport/http1"
	"github.com/edge/edge/internal/transport/http2"
	"github.com/edge/edge/plugin"
)

// Server runs a configuration. Reload, Reopen and Shutdown must not overlap.
type Server struct {
	options   *Options
	http1     *http1.Server
	http2     *http2.Server
	current   atomic.Pointer[config]
	states    keptStates
	listeners map[string]*listener
	running   sync.WaitGroup // accept loops, connections and background work
	alive     context.Context
	halt      context.CancelFunc
	serial    atomic.Uint64
	room      roomMaker

	mu          sync.Mutex
	connections map[*connection]struct{}
	stopping    bool
	handover
	pastRequests int64 // of the connections that have ended
}

// Start loads the configuration, and serves it until Shutdown.
func Start(options *Options) (*Server, error) {
	s := &Server{options: options, http1: http1.NewServer(options.Clock), connections: map[*connection]struct{}{}}
	s.http2 = http2.NewServer(options.Clock)
	s.alive, s.halt = context.WithCancel(context.Background())
	s.hearOfLogLosses()
	if err := s.switchTo(nil); err != nil {
		return nil, err
	}
	if options.Memory != nil {
		go s.watchMemory()
	}
	if options.Descriptors != nil {
		go s.watchDescriptors()
	}
	return s, nil
}

// Reload reads the configuration again. If that fails, the old one goes on serving.
func (s *Server) Reload() error { return s.switchTo(s.current.Load()) }

// switchTo starts a configuration in two steps. All that can fail comes before the commit, and leaves old as it was.
func (s *Server) switchTo(old *config) error {
	c, err := load(s.options, &s.states)
	if err != nil {
		return err
	}
	disk.SeparateMounts()
	c.attach(s)
	c.countUsers()
	listeners, err := s.listen(c)
	if err == nil && old == nil && s.options.AwaitTurn != nil {
		err = s.options.AwaitTurn()
	}
	if err == nil {
		err = c.prepare()
	}
	if err == nil && s.options.Prepare != nil {
		err = s.options.Prepare(c.process())
	}
	if err != nil {
		closeListeners(listeners, s.listeners)
		c.abandon()
		c.stop()
		return err
	}
	for _, warning := range c.report.Warnings {
		c.Logf(plugin.Warn, "%v", warning)
	}

	s.options.Descriptors.Recount() // worker_rlimit_nofile may have changed
	c.commit()
	s.current.Store(c)
	for _, socket := range c.sockets {
		l := listeners[socket.address.Name]
		if l.route.Swap(&route{c, socket}) == nil {
			s.running.Go(func() { s.accept(l) })
			c.Logf(plugin.Notice, "listening on %s", socket.address.Name)
		}
	}
	closeListeners(s.listeners, listeners)
	s.listeners = listeners
	if old != nil {
		s.closeIdle()
		old.stop()
	}
	return nil
}

// listen returns a listener for each socket of c, and opens only those that it lacks.
func (s *Server) listen(c *config) (map[string]*listener, error) {
	listeners := map[string]*listener{}
	for _, socket := range c.sockets {
		l := s.listeners[socket.address.Name]
		if l == nil {
			opened, err := s.options.Network.Listen(socket.address, socket.backlog)
			if err != nil {
				return listeners, socket.at.Errorf("%w", err)
			}
			l = &listener{Listener: opened, address: socket.address, backlog: socket.backlog}
		} else if l.address != socket.address || l.backlog != socket.backlog {
			c.Warnf(socket.at, "%s is open already, so its new socket options wait for a restart", socket.address.Name)
		}
		listeners[socket.address.Name] = l
	}
	return listeners, nil
}

// listener is an open socket, which outlives reloads.
type listener struct {
	net.Listener
	address Address
	backlog int
	route   atomic.Pointer[route]
	closed  atomic.Bool // or paused for a successor
}

// route is what one configuration does with one socket.
type route struct {
	config *config
	socket *socket
}

func closeListeners(these, except map[string]*listener) {
	for address, l := range these {
		if except[address] != l {
			l.closed.Store(true)
			_ = l.Close()
		}
	}
}

func (s *Server) accept(l *listener) {
	for {
		s.awaitDescriptor(l)
		socket, err := l.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			// Mostly the limit on open files, which something has reached unnoticed.
			s.options.Descriptors.Recount()
			s.Logf(plugin.Crit, "accepting a connection: %v", err)
			plugin.Sleep(context.Background(), s.options.Clock, 100*time.Millisecond)
			continue
		}
		s.serveConn(l, IdleConn{Socket: socket})
	}
}

func (s *Server) eachConnection(f func(*connection)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.connections {
		f(c)
	}
}

// closeIdle ends the idle connections of closed listeners. It spares one so
// new that its first request is likely on the way.
func (s *Server) closeIdle() {
	newest := s.options.Clock.Now().Add(-time.Second)
	s.eachConnection(func(c *connection) {
		if c.listener.closed.Load() && (c.requests.Load() > 0 || c.opened.Before(newest)) {
			c.drain()
		}
	})
}

// Shutdown stops listening, and waits for the requests in progress. If ctx
// ends first, it cuts their connections.
func (s *Server) Shutdown(ctx context.Context) {
	s.mu.Lock()
	s.stopping = true
	s.mu.Unlock()
	closeListeners(s.listeners, nil)
	s.current.Load().beginRetirement()
	drained, done := context.WithCancel(ctx)
	go func() {
		s.running.Wait()
		done()
	}()
	for s.closeIdle(); plugin.Sleep(drained, s.options.Clock, 20*time.Millisecond); {
		s.closeIdle()
	}
	s.eachConnection(func(c *connection) { _ = c.socket.Close() })
	s.halt()
	s.http1.Close()
	s.http2.Close()
	s.current.Load().retire()
}

// Reopen opens the log files again, after they have been rotated.
func (s *Server) Reopen() {
	c := s.current.Load()
	for _, f := range c.onReopen {
		f()
	}
	for _, file := range c.logFiles {
		if err := file.Open(); err != nil {
			s.Logf(plugin.Alert, "reopening a log: %v", err)
		}
	}
}

// Process returns what the running configuration asks of the process.
func (s *Server) Process() Process { return s.current.Load().process() }

// Logf writes to the main error log.
func (s *Server) Logf(level plugin.Level, format string, args ...any) {
	s.current.Load().Logf(level, format, args...)
}
