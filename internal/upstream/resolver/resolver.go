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
// renewed, and while the servers fail, the previous answer stands.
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
	now := r.config.Clock().Now()
	previous, usable := r.cache.useOrStartRenewal(name, now)
	if usable {
		return slices.Clone(previous.addresses), previous.err
	}
	done := r.cache.lookups.DoChan(name, func() (any, error) {
		a := r.renew(name, timeout)
		r.cache.put(name, a)
		return a.addresses, a.err
	})
	if now.Before(previous.noWaitUntil) {
		return slices.Clone(previous.addresses), nil
	}
	ctx := callerContext()
	select {
	case result := <-done:
		return slices.Clone(result.Val.([]string)), result.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// IsNotFound reports whether a look-up failed because the name has no address, and not because DNS did.
func IsNotFound(err error) bool { return errors.Is(err, errNotFound) }

// renew asks the servers about name, unless its answer is fresh.
func (r *Resolver) renew(name string, timeout time.Duration) answer {
	clock := r.config.Clock()
	began := clock.Now()
	previous := r.cache.get(name)
	if began.Before(previous.expires) { // another look-up has just ended
		return previous
	}
	if previous.addresses != nil { // there is something to fall back on
		timeout = min(timeout, resendAfter*time.Duration(len(r.servers)))
	}
	found := r.boundedQuery(name, began.Add(timeout))
	now := clock.Now()
	a := answer{addresses: found.completedBy(previous.addresses), expires: now.Add(minTTL)}
	ttl := max(cmp.Or(r.valid, found.ttl), minTTL)
	switch {
	case a.addresses == nil:
		a.err = fmt.Errorf("%s could not be resolved (%w)", name, cmp.Or(found.failure, errNotFound))
	case found.failure == nil && !found.doubtful:
		a.expires = now.Add(ttl)
	case now.Sub(began) < min(timeout, slowFailure):
	case found.addresses == nil:
		a.noWaitUntil = now.Add(minNoWait)
	default:
		a.noWaitUntil = now.Add(max(ttl, minNoWait))
	}
	if len(a.addresses) > len(found.addresses) && r.cache.staleLog.Allow(now, time.Minute) {
		r.config.Logf(plugin.Warn, "%s could not be resolved (%v), and keeps its last addresses", name, found.failure)
	}
	return a
}

// After a failure that took slowFailure, callers do not wait for the next tries: for minNoWait, or as long as the
// addresses that did come are valid.
const (
	slowFailure = 500 * time.Millisecond
	minNoWait   = 5 * time.Second
)

// maxQueries bounds the queries in progress. They outlive their callers, so the number of clients does not.
const maxQueries = 4096

var errTooManyQueries = errors.New("too many look-ups are in progress")

func (r *Resolver) boundedQuery(name string, deadline time.Time) records {
	defer r.cache.queries.Add(-1)
	if r.cache.queries.Add(1) > maxQueries {
		return records{unknown: r.families, failure: errTooManyQueries}
	}
	return r.query(name, deadline, maxAliases)
}
