package edge

import (
	"errors"
	"net/http"
	"time"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// ServeEmbedded answers one request of a program that uses edge as middleware, in the servers that have no listen
// directive.
func (s *Server) ServeEmbedded(embedded httpmsg.EmbeddedRequest, head *httpmsg.Head, client httpmsg.Client) {
	config := s.acquireEmbedded()
	if config == nil {
		client.WriteHead(&plugin.Response{Status: http.StatusServiceUnavailable},
			httpmsg.SendOptions{SendTimeout: time.Second})
		_ = client.Close()
		return
	}
	defer s.running.Done()
	defer config.release()
	c := &connection{
		server:   s,
		listener: &listener{},
		wrapped:  embedded.Wrapped,
		serial:   s.serial.Add(1),
		opened:   head.Start,
		local:    addrPort(embedded.Local),
		remote:   addrPort(embedded.Remote),
	}
	if embedded.TLS != nil {
		c.tls = &tlsState{ConnectionState: *embedded.TLS}
	}
	r := newRequest(c, config, head, client)
	r.number = 1
	r.serve(&config.wrapping)
}

func (r *request) Connection() modapi.ConnectionID {
	if c := r.connection; c.wrapped != nil && c.remote.IsValid() {
		return modapi.ConnectionID{Peer: c.remote}
	}
	return modapi.ConnectionID{Serial: r.connection.serial}
}

// acquireEmbedded returns nil once the server is stopping.
func (s *Server) acquireEmbedded() *config {
	s.mu.Lock()
	defer s.mu.Unlock()
	for !s.stopping {
		if c := s.current.Load(); c.acquire() {
			s.running.Add(1)
			s.pastRequests++
			return c
		}
	}
	return nil
}

var handlerPass = &plugin.Directive[struct{}]{
	Spec: plugin.Spec{
		Name: "handler_pass", In: plugin.Location | plugin.LocationIf, Inherit: plugin.NotInherited,
		Help: "Where edge is middleware in a Go program, passes the request to the handler that it wraps.",
	},
	Parse: func(*plugin.Statement) (struct{}, error) { return struct{}{}, nil },
}

func buildHandlerPass(b plugin.Block, chain plugin.Chain) error {
	_, s := handlerPass.Find(b)
	if s == nil {
		return nil
	}
	server := b.(*block)
	for server.context != plugin.Server {
		server = server.parent
	}
	if !server.config.options.Middleware || listenDirective.Get(server) != nil {
		return s.Place(errors.New(`it needs a program that uses edge as middleware, and a server without "listen"`))
	}
	chain.Serve(s, func(r plugin.Request) plugin.Outcome {
		if wrapped := r.(*request).connection.wrapped; wrapped != nil {
			return wrapped(r)
		}
		r.Logf(plugin.Error, "handler_pass has no handler for a request that no client sent")
		return plugin.Status(http.StatusInternalServerError)
	})
	return nil
}

func (c *config) checkEmbedded() (err error) {
	if c.options.Middleware && c.wrapping.members == 0 {
		return errors.New(`middleware needs a server without "listen", for the requests of the program's own server`)
	}
	for _, spec := range []*plugin.Spec{
		&pidFile.Spec, &userDirective.Spec, &env.Spec, &fileLimit.Spec, &workingDirectory.Spec,
	} {
		if c.options.Embedded && c.main.own(spec) != nil {
			err = errors.Join(err, c.main.Uses(spec)[0].Place(
				errors.New("an embedded edge leaves the process to its program, so remove it")))
		}
	}
	return err
}
