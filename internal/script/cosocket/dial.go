package cosocket

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/edge/edge/plugin"
)

// withTimeout returns a context that ends with errTimeout after d.
func withTimeout(parent context.Context, clock plugin.Clock, d time.Duration) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(parent)
	stop := clock.AfterFunc(d, func() { cancel(errTimeout) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// sourceDialer is a [plugin.Dialer] that lets its caller choose the local address.
type sourceDialer interface {
	DialFrom(ctx context.Context, from, address string) (net.Conn, error)
}

func (n *network) dial(
	ctx context.Context, to target, set *settings, timeout time.Duration,
) (netConn net.Conn, err error) {
	kind, address, err := to.resolve(ctx, set)
	if err != nil {
		return nil, err
	}
	ctx, cancel := withTimeout(ctx, n.clock, timeout)
	defer cancel()
	dialer := n.Config().Dialer()
	if to.from == "" || kind != "tcp" {
		netConn, err = dialer.DialContext(ctx, kind, address)
	} else if chooser, ok := dialer.(sourceDialer); ok {
		netConn, err = chooser.DialFrom(ctx, to.from, address)
	} else {
		err = syscall.EADDRNOTAVAIL
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return netConn, err
}

func (to *target) resolve(ctx context.Context, set *settings) (kind, address string, err error) {
	kind = "tcp"
	local := "unix"
	if to.datagram {
		kind = "udp"
		local = "unixgram"
	}
	if path, ok := strings.CutPrefix(to.host, "unix:"); ok {
		return local, path, nil
	}
	host, port, err := net.SplitHostPort(to.host)
	if err != nil {
		host = to.host
		port = strconv.Itoa(to.port)
		if strings.HasPrefix(host, "[") {
			host = strings.TrimSuffix(host[1:], "]")
		}
	} else if _, err := plugin.NumberIn(1, math.MaxUint16)(port); err != nil {
		return "", "", fmt.Errorf(`failed to parse host name "%s": invalid port`, to.host)
	}
	if host == "" {
		return "", "", fmt.Errorf(`failed to parse host name "%s": no host`, to.host)
	}
	_, err = netip.ParseAddr(host)
	if err != nil {
		host, err = set.lookUp(ctx, host)
	}
	return kind, net.JoinHostPort(host, port), err
}

func (set *settings) lookUp(ctx context.Context, name string) (string, error) {
	if set.resolver == nil {
		return "", fmt.Errorf(`no resolver defined to resolve "%s"`, name)
	}
	addresses, err := set.resolver.LookupUntil(
		func() context.Context { return ctx }, strings.ToLower(name), set.resolveTimeout,
	)
	switch {
	case err == nil:
		return addresses[rand.IntN(len(addresses))], nil
	case ctx.Err() != nil:
		return "", ctx.Err()
	}
	return "", fmt.Errorf("%s could not be resolved (%w)", name, errors.Unwrap(err))
}
