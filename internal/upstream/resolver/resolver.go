// Package resolver turns names into addresses.
//
// A [Resolver] is one resolver directive: it asks that directive's DNS servers while requests are served, and caches
// the answers. [Static] is for the names that are looked up once, when a configuration loads.
package resolver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/edge/edge/internal/modapi/simhook"
	"github.com/edge/edge/plugin"
)

// Resolver is one resolver directive.
type Resolver struct {
	config   plugin.Config
	servers  []string
	valid    time.Duration // overrides the records' TTL, unless it is 0
	families []uint16
	cache    *answerCache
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
	r.cache = plugin.Keep(r.config, "resolver "+strings.Join(s.Args, " "), func(old *answerCache) *answerCache {
		return cmp.Or(old, &answerCache{names: map[string]answer{}})
	})
	var params []string
	for _, arg := range s.Args {
		if strings.Contains(arg, "=") {
			params = append(params, arg)
			continue
		}
		servers, err := Static(r.config.Dialer(), arg, "53")
		if err != nil {
			return nil, err
		}
		r.servers = append(r.servers, servers...)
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

// Lookup returns the addresses of name. Callers that ask at once share one query. While an answer is being
// renewed, and while the servers are silent, the previous answer stands.
func (r *Resolver) Lookup(name string, timeout time.Duration) ([]string, error) {
	return r.LookupUntil(context.Background, name, timeout)
}

// LookupUntil is Lookup for a caller that may leave. It then returns the context's error, and the query goes on for
// the others. callerContext is called only before a wait, because a request's context starts watching its client.
func (r *Resolver) LookupUntil(
	callerContext func() context.Context, name string, timeout time.Duration,
) ([]string, error) {
	if net.ParseIP(name) != nil {
		return []string{name}, nil
	}
	if s := simhook.Of(r.config); s != nil {
		return s.LookupHost(context.Background(), name)
	}
	if a, ok := r.cache.useOrStartRenewal(name, r.config.Clock().Now()); ok {
		return slices.Clone(a.addresses), a.err
	}
	done := r.cache.lookups.DoChan(name, func() (any, error) {
		a := r.renew(name, timeout)
		r.cache.put(name, a)
		return a.addresses, a.err
	})
	ctx := callerContext()
	select {
	case result := <-done:
		return slices.Clone(result.Val.([]string)), result.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// renew asks the servers about name, unless its answer is fresh.
func (r *Resolver) renew(name string, timeout time.Duration) answer {
	clock := r.config.Clock()
	previous := r.cache.get(name)
	if clock.Now().Before(previous.expires) { // another look-up has just ended
		return previous
	}
	if previous.addresses != nil { // there is something to fall back on, so each server gets one chance
		timeout = min(timeout, queryTimeout*time.Duration(len(r.servers)))
	}
	addresses, ttl, err := r.boundedQuery(name, clock.Now().Add(timeout))
	a := answer{addresses: addresses, expires: clock.Now().Add(max(ttl, minTTL))}
	switch {
	case err == nil:
	case previous.addresses != nil && !errors.Is(err, errNotFound):
		a.addresses = previous.addresses
	default:
		a.err = fmt.Errorf("%s could not be resolved (%w)", name, err)
	}
	return a
}

// maxQueries bounds the queries in progress. They outlive their callers, so the number of clients does not.
const maxQueries = 4096

var errTooManyQueries = errors.New("too many look-ups are in progress")

func (r *Resolver) boundedQuery(name string, deadline time.Time) ([]string, time.Duration, error) {
	defer r.cache.queries.Add(-1)
	if r.cache.queries.Add(1) > maxQueries {
		return nil, 0, errTooManyQueries
	}
	return r.query(name, deadline, maxAliases)
}
