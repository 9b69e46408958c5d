package main

import (
	"context"
	"math/rand/v2"
	"net"
	"sync/atomic"

	"github.com/miekg/dns"
)

// nameServer gives every name the address 127.0.0.1, and an IPv6 one that lasts longer and leads nowhere.
type nameServer struct {
	broken  atomic.Bool
	servers []*dns.Server
}

func (n *nameServer) start() (address string, err error) {
	udp, err := net.ListenPacket("udp4", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	address = udp.LocalAddr().String()
	tcp, err := net.Listen("tcp4", address)
	if err != nil {
		return "", err
	}
	n.servers = []*dns.Server{{PacketConn: udp, Handler: n}, {Listener: tcp, Handler: n}}
	for _, server := range n.servers {
		go func() { _ = server.ActivateAndServe() }()
	}
	return address, nil
}

func (n *nameServer) stop() {
	for _, server := range n.servers {
		_ = server.Shutdown()
	}
}

func (n *nameServer) ServeDNS(w dns.ResponseWriter, query *dns.Msg) {
	answer := new(dns.Msg).SetReply(query)
	question := query.Question[0]
	head := dns.RR_Header{Name: question.Name, Rrtype: question.Qtype, Class: dns.ClassINET, Ttl: 1}
	switch {
	case question.Qtype == dns.TypeAAAA:
		head.Ttl = 300
		answer.Answer = []dns.RR{&dns.AAAA{Hdr: head, AAAA: net.IPv6loopback}}
	case !n.broken.Load():
		answer.Answer = []dns.RR{&dns.A{Hdr: head, A: net.IPv4(127, 0, 0, 1)}}
	case rand.N(4) == 0:
		return
	case rand.N(3) == 0:
		answer.Truncated = true
	default:
		answer.Rcode = []int{dns.RcodeServerFailure, dns.RcodeFormatError}[rand.N(2)]
	}
	_ = w.WriteMsg(answer)
}

func breakDNS(ctx context.Context, s *site) error {
	s.names.broken.Store(true)
	<-ctx.Done()
	s.names.broken.Store(false)
	return nil
}
