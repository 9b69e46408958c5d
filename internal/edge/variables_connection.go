package edge

import (
	"net/netip"

	"github.com/edge/edge/internal/transport/sockets"
	"github.com/edge/edge/plugin"
)

func ofProxyHeader(name, what string, get func(*connection) netip.AddrPort, port bool) plugin.Variable {
	return builtin("proxy_protocol_"+name, "The "+what+" in the PROXY protocol's header.", func(r *request) []byte {
		switch at := get(r.connection); {
		case !at.IsValid():
			return nil
		case port:
			return r.port(at)
		default:
			return at.Addr().AppendTo(r.Alloc(40))
		}
	})
}

func proxySource(c *connection) netip.AddrPort      { return c.proxySource }
func proxyDestination(c *connection) netip.AddrPort { return c.proxyDestination }

func ofTCP(name, help string, get func(sockets.TCPInfo) uint32) plugin.Variable {
	return builtin("tcpinfo_"+name, help, func(r *request) []byte {
		socket, ok := r.connection.socket.(sockets.TCPInfoReader)
		if !ok {
			return nil
		}
		info, err := socket.TCPInfo()
		if err != nil {
			return nil
		}
		return r.integer(int64(get(info)))
	})
}

var connectionVariables = []plugin.Variable{
	builtin("https", `"on" over TLS.`, func(r *request) []byte {
		return r.text(map[bool]string{true: "on"}[r.connection.tls != nil])
	}),
	builtin("http2", `"h2", or "h2c" without TLS, or empty.`, func(r *request) []byte {
		if r.head.Protocol != "HTTP/2.0" {
			return r.text("")
		}
		return r.text(map[bool]string{true: "h2", false: "h2c"}[r.connection.tls != nil])
	}),
	builtin("pipe", `"p" if the request came before the last one was answered, and else ".".`, func(r *request) []byte {
		return r.text(map[bool]string{true: "p", false: "."}[r.head.Pipelined])
	}),
	ofTCP("rtt", "The connection's round-trip time in microseconds, on Linux.",
		func(i sockets.TCPInfo) uint32 { return i.RTT }),
	ofTCP("rttvar", "Its variance.", func(i sockets.TCPInfo) uint32 { return i.RTTVariance }),
	ofTCP("snd_cwnd", "The congestion window.", func(i sockets.TCPInfo) uint32 { return i.CongestionWindow }),
	ofTCP("rcv_space", "The receive space.", func(i sockets.TCPInfo) uint32 { return i.ReceiveSpace }),
	ofProxyHeader("addr", "client's address", proxySource, false),
	ofProxyHeader("port", "client's port", proxySource, true),
	ofProxyHeader("server_addr", "server's address", proxyDestination, false),
	ofProxyHeader("server_port", "server's port", proxyDestination, true),
}
