// Package realip takes the client's address from a header that a trusted proxy sets.
package realip

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/edge/edge/internal/networks"
	"github.com/edge/edge/internal/wire"
	"github.com/edge/edge/plugin"
)

// Module is nginx's realip module.
var Module = plugin.Module{
	Name:       "realip",
	Directives: []plugin.Declaration{from, header, recursive},
	Variables: []plugin.Variable{
		{Name: "realip_remote_addr", Help: "The address of the connection's own peer.", Get: func(r plugin.Request) []byte {
			return wire.AppendAddress(r.Alloc(40), peerOf(r).Addr())
		}},
		{Name: "realip_remote_port", Help: "That peer's port.", Get: func(r plugin.Request) []byte {
			return strconv.AppendInt(r.Alloc(5), int64(peerOf(r).Port()), 10)
		}},
	},
	Build: func(b plugin.Block, chain plugin.Chain) error {
		if trusted := slices.Concat(from.All(b)...); trusted != nil {
			f := &finder{networks.Proxies{Trusted: trusted, Recursive: recursive.Get(b)}, header.Get(b)}
			if chain.Use(plugin.Limit, f.apply); b.Context() == plugin.Server {
				chain.Use(plugin.Arrive, f.apply)
			}
		}
		return nil
	},
}

var from = &plugin.Directive[[]netip.Prefix]{
	Spec: plugin.Spec{
		Name: "set_real_ip_from", In: plugin.AnyLevel, Args: plugin.Exactly(1), Repeat: true, Syntax: "ADDRESS | NETWORK | HOST",
		Help: "Trusts those peers to name the client.",
	},
	Parse: func(s *plugin.Statement) ([]netip.Prefix, error) {
		network, err := networks.Parse(s.Args[0])
		if err == nil {
			return []netip.Prefix{network}, nil
		}
		var all []netip.Prefix
		addresses, _ := s.Config().Dialer().LookupHost(context.Background(), s.Args[0]) // if it is no host either, err stands
		for _, address := range addresses {
			network, err = networks.Parse(address)
			all = append(all, network)
		}
		return all, err
	},
}

var (
	header = plugin.Setting("real_ip_header", "NAME", "X-Real-IP", func(name string) (string, error) {
		if name == "proxy_protocol" {
			return "", errors.New("edge does not speak the PROXY protocol")
		}
		return name, nil
	}, "The header that names the client.")
	recursive = plugin.Flag("real_ip_recursive", "off", "Takes the last address that is not trusted, in place of the last.")
)

// peers holds the connection's peer, once the address has been replaced.
var peers = plugin.NewLocal[netip.AddrPort]()

func peerOf(r plugin.Request) netip.AddrPort {
	if peer := *peers.Get(r); peer.IsValid() {
		return peer
	}
	return r.ClientAddr()
}

type finder struct {
	networks.Proxies
	header string
}

func (f *finder) apply(r plugin.Request) plugin.Outcome {
	peer := peers.Get(r)
	if peer.IsValid() || r.IsSubrequest() {
		return plugin.Next()
	}
	list := r.Header().Get(f.header)
	if strings.EqualFold(f.header, "X-Forwarded-For") {
		list = wire.FieldVariable(r.Header(), "x_forwarded_for", ",")
	}
	if client := f.Client(r.ClientAddr(), list); client != r.ClientAddr() {
		*peer = r.ClientAddr()
		r.SetClientAddr(client)
	}
	return plugin.Next()
}
