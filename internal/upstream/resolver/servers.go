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
)

const (
	resendAfter     = 2 * time.Second // of silence, at most
	exchangeTimeout = 4 * time.Second // so a late answer still counts after the question has been sent again
	maxMessage      = 4096
)

// The words are nginx's.
var (
	errTimeout = errors.New("110: Operation timed out")
	rcodeTexts = map[int]string{
		dns.RcodeFormatError: "Format error", dns.RcodeServerFailure: "Server failure",
		dns.RcodeNotImplemented: "Unimplemented", dns.RcodeRefused: "Operation refused",
	}
)

// rcodeError is a server's own word that it has no answer.
type rcodeError int

func (e rcodeError) Error() string {
	return fmt.Sprintf("%d: %s", int(e), cmp.Or(rcodeTexts[int(e)], "Unknown error"))
}

// attempt is one question on one route. The routes are each server with EDNS, and then each without: some servers
// refuse EDNS, and some firewalls drop it.
type attempt struct {
	route int
	reply *dns.Msg
	err   error
}

// ask tries the routes, starting with the one that answered last. It goes on to the next at a failure or after some
// silence. While no server says anything, it goes round again until the deadline.
func (r *Resolver) ask(name string, family uint16, deadline time.Time) (*dns.Msg, error) {
	clock := r.config.Clock()
	left := deadline.Sub(clock.Now())
	if left <= 0 {
		return nil, errTimeout
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer clock.AfterFunc(left, cancel)()
	routes := 2 * len(r.servers)
	first := int(r.cache.route.Load())
	ended := make(chan attempt)
	var refusal error
	var resend chan struct{}
	sent := 0
	open := 0
	stopResend := func() bool { return false }
	defer func() { stopResend() }()
	send := func() {
		go r.try(ctx, (first+sent)%routes, name, family, ended)
		sent++
		open++
		due := make(chan struct{})
		resend = due
		stopResend()
		stopResend = clock.AfterFunc(min(resendAfter, left/time.Duration(routes)), func() { close(due) })
	}
	send()
	for {
		select {
		case <-ctx.Done():
			return nil, cmp.Or(refusal, errTimeout)
		case <-resend:
			resend = nil
			if sent < routes || refusal == nil && clock.Now().Before(deadline) {
				send()
			}
		case a := <-ended:
			open--
			if a.err == nil {
				r.cache.route.Store(int32(a.route))
				return a.reply, nil
			}
			if errors.As(a.err, new(rcodeError)) {
				refusal = a.err
			}
			if sent < routes {
				send()
			} else if open == 0 && (refusal != nil || !isTimeout(a.err)) {
				return nil, cmp.Or(refusal, a.err)
			}
		}
	}
}

func isTimeout(err error) bool {
	failure, ok := errors.AsType[net.Error](err)
	return ok && failure.Timeout() || errors.Is(err, context.Canceled)
}

func (r *Resolver) try(ctx context.Context, route int, name string, family uint16, ended chan<- attempt) {
	question := new(dns.Msg).SetQuestion(name, family)
	if route < len(r.servers) {
		question.SetEdns0(maxMessage, false)
	}
	server := r.servers[route%len(r.servers)]
	reply, err := r.exchange(ctx, "udp", server, question)
	// A datagram may be cut inside a record, and then comes with an error.
	if reply != nil && (reply.Truncated || err != nil) {
		reply, err = r.exchange(ctx, "tcp", server, question)
	}
	if err == nil {
		err = checkReply(question, reply)
	}
	select {
	case ended <- attempt{route, reply, err}:
	case <-ctx.Done():
	}
}

func (r *Resolver) exchange(ctx context.Context, network, server string, question *dns.Msg) (*dns.Msg, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer r.config.Clock().AfterFunc(exchangeTimeout, cancel)()
	conn, err := r.config.Dialer().DialContext(ctx, network, server)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	client := dns.Client{Timeout: exchangeTimeout, UDPSize: maxMessage}
	reply, _, err := client.ExchangeWithConn(question, &dns.Conn{Conn: conn})
	if err != nil && ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return reply, err
}

// checkReply fails unless the reply says what the name has, be that nothing.
func checkReply(question, reply *dns.Msg) error {
	asked := question.Question[0]
	switch {
	case reply.Rcode != dns.RcodeSuccess && reply.Rcode != dns.RcodeNameError:
		return rcodeError(reply.Rcode)
	case !reply.Response, reply.Truncated, slices.ContainsFunc(reply.Question, func(q dns.Question) bool {
		return q.Qtype != asked.Qtype || !strings.EqualFold(q.Name, asked.Name)
	}):
		return rcodeError(dns.RcodeFormatError)
	case isReferral(reply):
		return rcodeError(dns.RcodeRefused)
	}
	return nil
}

// isReferral reports whether a server that does not recurse has only named others to ask.
func isReferral(reply *dns.Msg) bool {
	has := func(kind uint16) bool {
		return slices.ContainsFunc(reply.Ns, func(record dns.RR) bool { return record.Header().Rrtype == kind })
	}
	return reply.Rcode == dns.RcodeSuccess && !reply.Authoritative && !reply.RecursionAvailable &&
		len(reply.Answer) == 0 && has(dns.TypeNS) && !has(dns.TypeSOA)
}
