// Package resolver looks names up with the DNS servers of the resolver directive, and keeps the answers.
package resolver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/miekg/dns"

	"github.com/edge/edge/internal/modapi/simhook"
	"github.com/edge/edge/internal/upstream"
	"github.com/edge/edge/plugin"
)

const (
	maxNames     = 4096
	minTTL       = time.Second // that an answer or a failure is kept
	queryTimeout = 2 * time.Second
	maxMessage   = 4096
)

// Resolver is one resolver directive.
type Resolver struct {
	config   plugin.Config
	servers  []string
	valid    time.Duration
	families []uint16
	*answerCache
}

// answerCache outlives reloads, so that one made while DNS is down loses no server.
type answerCache struct {
	mu    sync.Mutex
	names map[string]*answer
}

// answer is one look-up. The rest may be read once ready is closed.
type answer struct {
	ready     chan struct{}
	addresses []string
	err       error
	expires   time.Time
	last      []string // the answer before; it may be read at once
}

// Directive and Timeout are for the modules that look names up.
var (
	Directive = &plugin.Directive[*Resolver]{
		Spec: plugin.Spec{
			Name: "resolver", In: plugin.AnyLevel | plugin.Upstream, Args: plugin.AtLeast(1),
			Syntax: "ADDRESS… [valid=TIME] [ipv4=off] [ipv6=off]",
			Help:   "The DNS servers for names in a proxy_pass with variables, and for servers marked resolve.",
		},
		Parse: parse,
	}
	Timeout = plugin.Duration("resolver_timeout", "30s", "How long a look-up may take.").
		Within(plugin.AnyLevel | plugin.Upstream)
)

func parse(s *plugin.Statement) (*Resolver, error) {
	r := &Resolver{config: s.Config()}
	ipv4 := true
	ipv6 := true
	r.answerCache = plugin.Keep(r.config, "resolver "+strings.Join(s.Args, " "), func(old *answerCache) *answerCache {
		return cmp.Or(old, &answerCache{names: map[string]*answer{}})
	})
	var params []string
	for _, arg := range s.Args {
		if strings.Contains(arg, "=") {
			params = append(params, arg)
			continue
		}
		servers, err := upstream.Resolve(r.config.Dialer(), arg, "53", upstream.Server{})
		if err != nil {
			return nil, err
		}
		for _, server := range servers {
			r.servers = append(r.servers, server.Address)
		}
	}
	err := plugin.Params{
		"valid=": plugin.Into(&r.valid, plugin.ParseDuration),
		"ipv4=":  plugin.Into(&ipv4, plugin.ParseFlag),
		"ipv6=":  plugin.Into(&ipv6, plugin.ParseFlag),
	}.Parse(params)
	if ipv4 {
		r.families = append(r.families, dns.TypeA)
	}
	if ipv6 {
		r.families = append(r.families, dns.TypeAAAA)
	}
	if err == nil && (r.servers == nil || r.families == nil) {
		err = errors.New("it needs an address, and IPv4 or IPv6")
	}
	return r, err
}

// Lookup returns the addresses of name. A crowd makes one query. While it is under way, and while the servers are
// silent, the last answer stands.
func (r *Resolver) Lookup(name string, timeout time.Duration) ([]string, error) {
	if net.ParseIP(name) != nil {
		return []string{name}, nil
	}
	if s := simhook.Of(r.config); s != nil {
		return s.LookupHost(context.Background(), name)
	}
	clock := r.config.Clock()
	r.mu.Lock()
	old := r.names[name]
	if old != nil && (old.expires.IsZero() || clock.Now().Before(old.expires)) {
		renewing := old.expires.IsZero() && old.last != nil
		r.mu.Unlock()
		if renewing {
			return slices.Clone(old.last), nil
		}
		<-old.ready
		return slices.Clone(old.addresses), old.err
	}
	if len(r.names) >= maxNames {
		clear(r.names)
	}
	a := &answer{ready: make(chan struct{})}
	if old != nil && old.err == nil {
		a.last = old.addresses
		timeout = min(timeout, queryTimeout*time.Duration(len(r.servers)))
	}
	r.names[name] = a
	r.mu.Unlock()

	addresses, ttl, err := r.query(name, clock.Now().Add(timeout), maxAliases)
	if err != nil && !errors.Is(err, errNotFound) && a.last != nil {
		addresses = a.last
		err = nil
	}
	a.addresses = addresses
	if err != nil {
		a.err = fmt.Errorf("%s could not be resolved (%w)", name, err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	a.expires = clock.Now().Add(max(ttl, minTTL))
	close(a.ready)
	return slices.Clone(a.addresses), a.err
}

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
			deadline = slices.MinFunc([]time.Time{
				deadline, r.config.Clock().Now().Add(queryTimeout),
			}, time.Time.Compare)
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
