package resolver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/miekg/dns"
)

const (
	queryTimeout = 2 * time.Second // for one question to one server
	maxMessage   = 4096
)

// The words are nginx's.
var (
	errNotFound = errors.New("3: Host not found")
	errTimeout  = errors.New("110: Operation timed out")
	rcodeTexts  = map[int]string{
		dns.RcodeFormatError: "Format error", dns.RcodeServerFailure: "Server failure",
		dns.RcodeNotImplemented: "Unimplemented", dns.RcodeRefused: "Operation refused",
	}
)

// maxAliases bounds the questions that follow a CNAME without its addresses.
const maxAliases = 8

func (r *Resolver) query(
	name string, deadline time.Time, aliases int,
) (addresses []string, ttl time.Duration, err error) {
	ttl = time.Hour
	alias := ""
	for _, family := range r.families {
		reply, failure := r.queryServers(new(dns.Msg).SetQuestion(dns.Fqdn(name), family).SetEdns0(maxMessage, false),
			deadline)
		if failure != nil {
			err = cmp.Or(err, failure)
			continue
		}
		if len(reply.Answer) > 0 { // many servers never answer for IPv6
			now := r.config.Clock().Now()
			deadline = now.Add(min(deadline.Sub(now), queryTimeout))
		}
		for _, record := range reply.Answer {
			ttl = min(ttl, time.Duration(record.Header().Ttl)*time.Second)
			switch record := record.(type) {
			case *dns.CNAME:
				alias = record.Target
			case *dns.A:
				addresses = append(addresses, record.A.String())
			case *dns.AAAA:
				addresses = append(addresses, record.AAAA.String())
			}
		}
	}
	if addresses == nil && alias != "" && aliases > 0 {
		addresses, left, err := r.query(alias, deadline, aliases-1)
		return addresses, min(cmp.Or(r.valid, ttl), left), err
	}
	if addresses == nil {
		return nil, 0, cmp.Or(err, errNotFound)
	}
	return addresses, cmp.Or(r.valid, ttl), nil
}

// queryServers goes round the servers, again if they are silent, until the deadline.
func (r *Resolver) queryServers(question *dns.Msg, deadline time.Time) (reply *dns.Msg, err error) {
	clock := r.config.Clock()
	for try := 0; try < len(r.servers) || isTimeout(err); try++ {
		left := deadline.Sub(clock.Now())
		if left <= 0 {
			return nil, errTimeout
		}
		server := r.servers[try%len(r.servers)]
		reply, err = r.exchange("udp", server, question, left)
		if err == nil && reply.Truncated {
			reply, err = r.exchange("tcp", server, question, left)
		}
		if err == nil && reply.Rcode != dns.RcodeSuccess && reply.Rcode != dns.RcodeNameError {
			err = fmt.Errorf("%d: %s", reply.Rcode, cmp.Or(rcodeTexts[reply.Rcode], "Unknown error"))
		}
		if err == nil {
			return reply, nil
		}
	}
	return nil, err
}

func isTimeout(err error) bool {
	failure, ok := errors.AsType[net.Error](err)
	return ok && failure.Timeout()
}

func (r *Resolver) exchange(network, server string, question *dns.Msg, left time.Duration) (*dns.Msg, error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer r.config.Clock().AfterFunc(min(left, queryTimeout), cancel)()
	conn, err := r.config.Dialer().DialContext(ctx, network, server)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	reply, _, err := (&dns.Client{Timeout: min(left, queryTimeout)}).ExchangeWithConn(question, &dns.Conn{Conn: conn})
	return reply, err
}
