package resolver

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"
)

// maxAliases bounds the questions that follow a CNAME without its addresses.
const maxAliases = 8

var errNotFound = errors.New("3: Host not found") // in nginx's words

// records is what the servers have said of a name.
type records struct {
	addresses []string
	ttl       time.Duration // of those
	doubtful  bool          // IPv4 had nothing, and the server did not say for how long
	unknown   []uint16      // the families for which no server had an answer
	failure   error         // why not
}

func (r *Resolver) query(name string, deadline time.Time, aliases int) records {
	found := records{ttl: time.Hour}
	alias := ""
	for _, family := range r.families {
		reply, err := r.ask(dns.Fqdn(name), family, deadline)
		if err != nil {
			found.unknown = append(found.unknown, family)
			found.failure = cmp.Or(found.failure, err)
			continue
		}
		if len(reply.Answer) > 0 || reply.Rcode == dns.RcodeNameError { // many servers never answer for IPv6
			now := r.config.Clock().Now()
			deadline = now.Add(min(deadline.Sub(now), resendAfter))
		}
		before := len(found.addresses)
		for _, record := range reply.Answer {
			found.ttl = min(found.ttl, time.Duration(record.Header().Ttl)*time.Second)
			switch record := record.(type) {
			case *dns.CNAME:
				alias = record.Target
			case *dns.A:
				found.addresses = append(found.addresses, record.A.String())
			case *dns.AAAA:
				found.addresses = append(found.addresses, record.AAAA.String())
			}
		}
		if len(found.addresses) == before {
			found.noteEmpty(family, reply)
		}
	}
	if found.addresses == nil && alias != "" && aliases > 0 {
		target := r.query(alias, deadline, aliases-1)
		target.ttl = min(target.ttl, found.ttl)
		return target
	}
	return found
}

// noteEmpty keeps a family's lack of addresses from lasting as long as the other's addresses do. The SOA says how long
// it may (RFC 2308). Small servers send none, and most names have no IPv6, so only IPv4 is then in doubt.
func (found *records) noteEmpty(family uint16, reply *dns.Msg) {
	for _, record := range reply.Ns {
		if soa, ok := record.(*dns.SOA); ok {
			found.ttl = min(found.ttl, time.Duration(min(soa.Hdr.Ttl, soa.Minttl))*time.Second)
			return
		}
	}
	found.doubtful = found.doubtful || family == dns.TypeA
}

// completedBy returns the addresses, and those of an earlier answer for the families that are unknown.
func (found *records) completedBy(earlier []string) []string {
	addresses := found.addresses
	for _, address := range earlier {
		family := dns.TypeA
		if strings.Contains(address, ":") {
			family = dns.TypeAAAA
		}
		if slices.Contains(found.unknown, family) {
			addresses = append(addresses, address)
		}
	}
	return addresses
}
