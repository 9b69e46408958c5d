package redis

import (
	"context"
	"crypto/tls"
	"net"

	"github.com/redis/rueidis"
)

// session is one client. Each outage gets a new one, which finds the master or the shards afresh.
type session struct {
	rueidis.Client
	failure    chan error
	life       context.Context
	disconnect context.CancelFunc // closes its connections, and so ends every wait on them
}

// connect returns a session that must be closed, even with an error.
func (c *conn) connect(ctx context.Context, o rueidis.ClientOption, ring int) (s *session, err error) {
	life, disconnect := context.WithCancel(ctx)
	defer c.clock.AfterFunc(connectTimeout*2, disconnect)()
	o.InitAddress = append([]string(nil), o.InitAddress...)
	o.ShuffleInit = true
	o.DisableCache = true
	o.DisableRetry = true
	o.AlwaysPipelining = true
	o.PipelineMultiplex = -1
	o.RingScaleEachConn = ring
	o.BlockingPoolSize = maxWaits
	o.ReadBufferEachConn = 64 << 10
	o.WriteBufferEachConn = 64 << 10
	o.Dialer.Timeout = connectTimeout / 2
	o.Sentinel.Dialer.Timeout = connectTimeout / 2
	o.DialCtxFn = func(ctx context.Context, address string, _ *net.Dialer, config *tls.Config) (net.Conn, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(life, cancel)()
		defer c.clock.AfterFunc(connectTimeout/2, cancel)()
		return c.dial(ctx, life, address, config)
	}
	s = &session{failure: make(chan error, 1), life: life, disconnect: disconnect}
	s.Client, err = rueidis.NewClient(o)
	if err != nil {
		s.Client = nil
	}
	return s, err
}

// connectTo is connect for one server of the store, whatever its role.
func (c *conn) connectTo(ctx context.Context, address string) (*session, error) {
	o := c.options
	o.InitAddress = []string{address}
	o.Sentinel = rueidis.SentinelOption{}
	o.ForceSingleClient = true
	return c.connect(ctx, o, smallRing)
}

func (c *conn) dial(ctx, life context.Context, address string, config *tls.Config) (net.Conn, error) {
	raw, err := c.dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	bound := &boundConn{raw, context.AfterFunc(life, func() { _ = raw.Close() })}
	if config == nil {
		return bound, nil
	}
	// Sentinels and Clusters name their servers by address, and those must then bear the URL's name.
	if host, _, _ := net.SplitHostPort(address); net.ParseIP(host) == nil || net.ParseIP(config.ServerName) != nil {
		config = config.Clone()
		config.ServerName = host
	}
	secured := tls.Client(bound, config)
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = bound.Close()
		return nil, err
	}
	return secured, nil
}

// boundConn lasts no longer than its session.
type boundConn struct {
	net.Conn
	unbind func() bool
}

func (c *boundConn) Close() error {
	c.unbind()
	return c.Conn.Close()
}

func (s *session) close() {
	s.disconnect()
	if s.Client != nil {
		s.Close()
	}
}
