package edge

import (
	"fmt"
	"net/http"

	"github.com/edge/edge/plugin"
)

// connectionCounts is counted when someone asks, so that a request pays nothing for it.
type connectionCounts struct{ active, waiting, requests int64 }

func (s *Server) countConnections() connectionCounts {
	s.mu.Lock()
	defer s.mu.Unlock()
	count := connectionCounts{active: int64(len(s.connections)), requests: s.pastRequests}
	for c := range s.connections {
		count.requests += c.requests.Load()
		if conn := c.http1.Load(); conn != nil && conn.Idle() {
			count.waiting++
		}
	}
	return count
}

// open is cheap enough to ask for each request, which a census is not.
func (s *Server) open() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return int64(len(s.connections))
}

func counted(name, help string, pick func(connectionCounts) int64) plugin.Variable {
	return builtin(name, help, func(r *request) []byte {
		return r.integer(pick(r.connection.server.countConnections()))
	})
}

var statusVariables = []plugin.Variable{
	builtin("connections_active", "The open client connections.", func(r *request) []byte {
		return r.integer(r.connection.server.open())
	}),
	counted("connections_waiting", "Those that are idle.", func(c connectionCounts) int64 { return c.waiting }),
	counted("connections_writing", "Those that are not.", func(c connectionCounts) int64 {
		return c.active - c.waiting
	}),
	constant("connections_reading", "0: a connection that is sending its head counts as writing.", "0"),
}

var stubStatus = &plugin.Directive[bool]{
	Spec: plugin.Spec{
		Name: "stub_status", In: plugin.Server | plugin.Location, Args: plugin.Between(0, 1),
		Inherit: plugin.NotInherited, Syntax: "[on]",
		Help: "Answers with nginx's counts of connections and requests.",
	},
	Parse: func(s *plugin.Statement) (bool, error) {
		return true, plugin.Params{"on": plugin.Present(new(bool))}.Parse(s.Args)
	},
}

func buildStatus(b plugin.Block, chain plugin.Chain) {
	if _, s := stubStatus.Find(b); s != nil {
		chain.Serve(s, sendStatus)
	}
}

func sendStatus(r plugin.Request) plugin.Outcome {
	if r.Method() != http.MethodGet && r.Method() != http.MethodHead {
		return plugin.Status(http.StatusMethodNotAllowed)
	}
	server := r.(*request).connection.server
	count := server.countConnections()
	r.Response().Header.Set("Content-Type", []byte("text/plain"))
	return r.Send(fmt.Appendf(nil,
		"Active connections: %d \nserver accepts handled requests\n %d %[2]d %d \nReading: 0 Writing: %d Waiting: %d \n",
		count.active, server.serial.Load(), count.requests, count.active-count.waiting, count.waiting))
}
