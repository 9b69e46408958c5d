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

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/lang"
	"github.com/edge/edge/plugin"
)

// target is where to connect, and through which pool.
type target struct {
	host     string
	port     int
	datagram bool
	from     string

	capacity
	pool    string // as the script named it
	variant string // tells apart the unnamed pools of one address
}

// readTarget reads the arguments (host, port?, options?).
func (s *socket) readTarget(l *lua.LState) (to target, options *lua.LTable, err error) {
	to = target{host: bind.CheckText(l, 2), from: s.from, capacity: capacity{backlog: noBacklog}}
	if port, ok := lang.ToNumber(l.Get(3)); ok {
		if to.port = int(port); !(port >= 0 && port <= math.MaxUint16) {
			return to, nil, fmt.Errorf("bad port number: %d", to.port)
		}
	}
	last := l.GetTop()
	if options, _ = l.Get(last).(*lua.LTable); options == nil {
		return to, nil, nil
	}
	number := func(name string, least, byDefault int) int {
		value := l.GetField(options, name)
		n, ok := value.(lua.LNumber)
		switch {
		case value == lua.LNil:
			return byDefault
		case !ok:
			l.ArgError(last, fmt.Sprintf("bad %q option type: %s", name, value.Type()))
		case !(n >= lua.LNumber(least)):
			l.ArgError(last, fmt.Sprintf("bad %q option value: %d", name, int(n)))
		}
		return int(min(n, math.MaxInt32))
	}
	to.capacity = capacity{number("pool_size", 1, 0), number("backlog", 0, noBacklog)}
	if name := l.GetField(options, "pool"); name != lua.LNil {
		var ok bool
		if to.pool, ok = bind.Text(name); !ok {
			l.ArgError(last, `bad "pool" option type: `+name.Type().String())
		}
	}
	return to, options, nil
}

func (to *target) appendPoolName(dst []byte) []byte {
	if to.pool != "" {
		return append(dst, to.pool...)
	}
	if dst = append(dst, to.host...); to.port != 0 {
		dst = strconv.AppendInt(append(dst, ':'), int64(to.port), 10)
	}
	return append(dst, to.variant...)
}

func (s *socket) bind(l *lua.LState) int {
	address, err := netip.ParseAddr(strings.Trim(bind.CheckText(l, 2), "[]"))
	if err != nil {
		return bind.Fail(l, "bad address")
	}
	s.from = address.String()
	return result(l, nil)
}

func (s *socket) connect(l *lua.LState) int {
	if top := l.GetTop(); top < 2 || top > 5 {
		l.RaiseError("ngx.socket connect: expecting 2, 3, or 4 arguments (including the object), but seen %d", top)
	}
	to, _, err := s.readTarget(l)
	if err == nil {
		err = s.open(l, to)
	}
	return result(l, err)
}

// open gives the socket a link, in place of any that it has.
func (s *socket) open(l *lua.LState, to target) (err error) {
	s.MustWait(l)
	if err = s.free(l, anything); err != nil {
		return err
	}
	s.hangUp()
	s.own()
	if to.backlog != noBacklog && to.size == 0 {
		to.size = s.settings.poolSize
	}
	var t ticket
	if !to.datagram {
		s.scratch = to.appendPoolName(s.scratch[:0])
		t, err = s.pools.enter(s.scratch, to.capacity)
	}
	if s.link = t.link; err == nil && s.link == nil {
		err = s.openNew(l, to, t)
	}
	if err != nil {
		s.hangUp()
	}
	return err
}

func (s *socket) openNew(l *lua.LState, to target, t ticket) (err error) {
	set, timeout := s.settings, s.timeouts().connect
	s.busy |= connecting
	defer func() {
		if s.busy &^= connecting; t.link == nil || s.owner == nil {
			s.pools.surrender(&t)
		}
		s.link = t.link
	}()
	s.Wait(l, func(ctx context.Context) {
		if t.turn != nil {
			queued, cancel := within(ctx, s.clock, timeout)
			err = s.pools.await(queued, &t)
			cancel()
		}
		if err != nil || t.link != nil {
			return
		}
		var conn net.Conn
		if conn, err = s.dial(ctx, to, set, timeout); err == nil {
			t.link = &link{
				clock: s.clock, conn: conn, source: conn, chunk: set.bufferSize,
				pool: t.pool, poolName: string(to.appendPoolName(nil)),
			}
		}
	})
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		s.logf("connect() failed (%s), when connecting to %s", systemText(errno), to)
	} else if errors.Is(err, errTimeout) {
		s.logf("lua tcp socket connect timed out, when connecting to %s", to)
	}
	return err
}

// String leaves out the pool's name, which may hold a secret.
func (to target) String() string {
	return string((&target{host: to.host, port: to.port}).appendPoolName(nil))
}

// systemText is an error as nginx logs it.
func systemText(errno syscall.Errno) string {
	text := errno.Error()
	return fmt.Sprintf("%d: %s%s", int(errno), strings.ToUpper(text[:1]), text[1:])
}

// within returns a context that ends with errTimeout after d.
func within(parent context.Context, clock plugin.Clock, d time.Duration) (context.Context, func()) {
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

func (n *network) dial(ctx context.Context, to target, set *settings, timeout time.Duration) (conn net.Conn, err error) {
	kind, address, err := to.resolve(ctx, set)
	if err != nil {
		return nil, err
	}
	ctx, cancel := within(ctx, n.clock, timeout)
	defer cancel()
	dialer := n.Config().Dialer()
	if to.from == "" || kind != "tcp" {
		conn, err = dialer.DialContext(ctx, kind, address)
	} else if chooser, ok := dialer.(sourceDialer); ok {
		conn, err = chooser.DialFrom(ctx, to.from, address)
	} else {
		err = syscall.EADDRNOTAVAIL
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return conn, err
}

func (to *target) resolve(ctx context.Context, set *settings) (kind, address string, err error) {
	kind, local := "tcp", "unix"
	if to.datagram {
		kind, local = "udp", "unixgram"
	}
	if path, ok := strings.CutPrefix(to.host, "unix:"); ok {
		return local, path, nil
	}
	host, port, err := net.SplitHostPort(to.host)
	if err != nil {
		host, port = to.host, strconv.Itoa(to.port)
		if strings.HasPrefix(host, "[") {
			host = strings.TrimSuffix(host[1:], "]")
		}
	} else if _, err := plugin.NumberIn(1, math.MaxUint16)(port); err != nil {
		return "", "", fmt.Errorf(`failed to parse host name "%s": invalid port`, to.host)
	}
	if host == "" {
		return "", "", fmt.Errorf(`failed to parse host name "%s": no host`, to.host)
	}
	if _, err = netip.ParseAddr(host); err != nil {
		host, err = set.lookUp(ctx, host)
	}
	return kind, net.JoinHostPort(host, port), err
}

func (set *settings) lookUp(ctx context.Context, name string) (string, error) {
	if set.resolver == nil {
		return "", fmt.Errorf(`no resolver defined to resolve "%s"`, name)
	}
	var addresses []string
	done := make(chan error, 1)
	go func() { // other scripts may share the query, so it outlives a thread that is killed
		var err error
		addresses, err = set.resolver.Lookup(strings.ToLower(name), set.resolveTimeout)
		done <- err
	}()
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case err := <-done:
		if err != nil {
			return "", fmt.Errorf("%s could not be resolved (%s)", name, resolverText(errors.Unwrap(err)))
		}
		return addresses[rand.IntN(len(addresses))], nil
	}
}

func resolverText(cause error) string {
	switch cause.Error() {
	case "host not found":
		return "3: Host not found"
	case "SERVFAIL":
		return "2: Server failure"
	case "REFUSED":
		return "5: Operation refused"
	}
	return "110: Operation timed out"
}
