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
	}
	if found.addresses == nil && alias != "" && aliases > 0 {
		target := r.query(alias, deadline, aliases-1)
		target.ttl = min(target.ttl, found.ttl)
		return target
	}
	return found
}

// completedBy returns the addresses, and those of an earlier answer for the families that are unknown.
func (found records) completedBy(earlier []string) []string {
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
