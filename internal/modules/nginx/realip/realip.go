// Package realip takes the client's address from a header that a trusted proxy sets.
//
// A finder is one block's settings. It keeps the connection's own address for $realip_remote_addr.
package realip

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/edge/edge/internal/text/cidr"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// Module is nginx's realip module.
var Module = plugin.Module{
	Name:       "realip",
	Directives: []plugin.Declaration{from, header, recursive},
	Variables: []plugin.Variable{
		{Name: "realip_remote_addr", Help: "The address of the connection's own peer.",
			Get: func(r plugin.Request) []byte {
				return httpmsg.AppendAddress(r.Alloc(40), peerOf(r).Addr())
			}},
		{Name: "realip_remote_port", Help: "That peer's port.", Get: func(r plugin.Request) []byte {
			return strconv.AppendInt(r.Alloc(5), int64(peerOf(r).Port()), 10)
		}},
	},
	Build: func(b plugin.Block, chain plugin.Chain) error {
		if trusted := slices.Concat(from.All(b)...); trusted != nil {
			f := &finder{
				Proxies: cidr.Proxies{Trusted: trusted, Recursive: recursive.Get(b)}, header: header.Get(b),
				address: b.Config().FindVariable("proxy_protocol_addr"),
				port:    b.Config().FindVariable("proxy_protocol_port"),
			}
			chain.Use(plugin.Limit, f.apply)
			if b.Context() == plugin.Server {
				chain.Use(plugin.Arrive, f.apply)
			}
		}
		return nil
	},
}

var from = &plugin.Directive[[]netip.Prefix]{
	Spec: plugin.Spec{
		Name: "set_real_ip_from", In: plugin.AnyLevel, Args: plugin.Exactly(1), Repeat: true,
		Syntax: "ADDRESS | NETWORK | HOST",
		Help:   "Trusts those peers to name the client.",
	},
	Parse: func(s *plugin.Statement) ([]netip.Prefix, error) {
		network, err := cidr.Parse(s.Args[0])
		if err == nil {
			return []netip.Prefix{network}, nil
		}
		var all []netip.Prefix
		addresses, _ := s.Config().Dialer().LookupHost(context.Background(), s.Args[0]) // if it is no host either, err stands
		for _, address := range addresses {
			network, err = cidr.Parse(address)
			all = append(all, network)
		}
		return all, err
	},
}

var (
	header = plugin.Setting("real_ip_header", "NAME | proxy_protocol", "X-Real-IP", plugin.ParseText,
		"The header that names the client.")
	recursive = plugin.Flag("real_ip_recursive", "off",
		"Takes the last address that is not trusted, in place of the last.")
)

// origin is the connection's own peer, once the address has been replaced.
type origin struct {
	peer     netip.AddrPort
	replaced bool
}

var origins = plugin.NewLocal[origin]()

func peerOf(r plugin.Request) netip.AddrPort {
	if o := origins.Get(r); o.replaced {
		return o.peer
	}
	return r.ClientAddr()
}

type finder struct {
	cidr.Proxies
	header        string
	address, port plugin.Var // of the PROXY protocol
}

func (f *finder) apply(r plugin.Request) plugin.Outcome {
	o := origins.Get(r)
	if o.replaced || r.IsSubrequest() {
		return plugin.Next()
	}
	var list []byte
	switch {
	case f.header == "proxy_protocol":
		list = []byte(net.JoinHostPort(string(f.address.Get(r)), string(f.port.Get(r))))
	case strings.EqualFold(f.header, "X-Forwarded-For"):
		list = httpmsg.FieldVariable(r.Header(), "x_forwarded_for", ",")
	default:
		list = r.Header().Get(f.header)
	}
	if client := f.Client(r.ClientAddr(), list); client != r.ClientAddr() {
		*o = origin{r.ClientAddr(), true}
		r.SetClientAddr(client)
	}
	return plugin.Next()
}
