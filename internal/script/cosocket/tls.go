package cosocket

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/resty/class"
	"github.com/edge/edge/internal/transport/sockets"
	"github.com/edge/edge/internal/transport/tlsconf"
)

// tlsConn is TLS over a [conn]'s socket.
type tlsConn struct {
	*sockets.TLSClient
	transport *recordBuffer
	session   *session
	trusted   *tlsconf.Trust // what the certificate has been checked by, if anything
	name      string         // and for which name
}

// recordBuffer collects what TLS writes after the handshake, so that encrypting never waits.
type recordBuffer struct {
	net.Conn
	buffering bool
	noReads   bool // reads find nothing

	mu       sync.Mutex
	buffered []byte
}

func (o *recordBuffer) Write(p []byte) (int, error) {
	if !o.buffering {
		return o.Conn.Write(p)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.buffered = append(o.buffered, p...)
	return len(p), nil
}

func (o *recordBuffer) Read(p []byte) (int, error) {
	if o.noReads {
		return 0, os.ErrDeadlineExceeded
	}
	return o.Conn.Read(p)
}

// IsIdle implements [sockets.IdleChecker], so that TLS can ask about the socket under it.
func (o *recordBuffer) IsIdle(bool) bool { return sockets.IsIdle(o.Conn) }

func (c *tlsConn) encrypt(p []byte) ([]byte, error) {
	if _, err := c.Write(p); err != nil {
		return nil, err
	}
	c.transport.mu.Lock()
	defer c.transport.mu.Unlock()
	records := c.transport.buffered
	c.transport.buffered = nil
	return records, nil
}

// drained reports whether TLS holds no data of its own. If it does, they move to cn's buffer.
func (c *tlsConn) drained(cn *conn) bool {
	c.transport.noReads = true
	defer func() { c.transport.noReads = false }()
	cn.makeRoom()
	n, _ := c.Read(cn.buffer[len(cn.buffer):cap(cn.buffer)])
	cn.buffer = cn.buffer[:len(cn.buffer)+n]
	return n == 0
}

// session is what sslhandshake returns, for a later handshake to resume.
type session struct{ tls.ClientSessionCache }

// handshake is what a script asks of TLS.
type handshake struct {
	session *session
	name    string
	verify  bool
}

func (s *socket) sslHandshake(l *lua.LState) int {
	if top := l.GetTop(); top > 5 {
		l.RaiseError("ngx.socket sslhandshake: expecting 1 ~ 5 arguments (including the object), but seen %d", top)
	}
	s.mustHaveConnected(l)
	want := handshake{verify: l.ToBool(4)}
	want.session, _ = class.Unwrap[*session](l.Get(2))
	if l.ToBool(3) {
		want.name = bind.CheckText(l, 3)
	}
	switch err := s.runHandshake(l, want); {
	case err != nil:
		return result(l, err)
	case l.Get(2) == lua.LFalse:
		return bind.Push(l, lua.LTrue)
	}
	return bind.Push(l, class.Wrap(s.conn.tls.session))
}

func (s *socket) runHandshake(l *lua.LState, want handshake) error {
	err := s.checkReady(l, anything)
	if err != nil {
		return err
	}
	cn := s.conn
	trust := &s.settings.trust
	if cn.tls == nil {
		err = s.startTLS(l, want)
	}
	// A pooled connection may have been made by a script that checked less.
	if c := cn.tls; err == nil && want.verify && (c.trusted != trust || c.name != want.name) {
		err = verify(c.ConnectionState().PeerCertificates, want.name, trust, s.clock.Now())
		if err != nil {
			s.logf("lua ssl certificate verify error: (%v)", err)
		}
		c.trusted = trust
		c.name = want.name
	}
	if err != nil {
		s.closeConn()
	}
	return err
}

var errHandshake = errors.New("handshake failed")

func (s *socket) startTLS(l *lua.LState, want handshake) error {
	cn := s.conn
	config := s.settings.tls.Clone()
	if want.session == nil {
		want.session = &session{tls.NewLRUClientSessionCache(1)}
	}
	config.ServerName = want.name
	config.ClientSessionCache = want.session
	if certificate := s.certificate; certificate != nil {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return certificate, nil
		}
	}
	transport := &recordBuffer{Conn: cn.netConn}
	deadline := s.clock.Now().Add(s.timeouts().connect)
	client := sockets.NewTLSClient(transport, config)
	_ = cn.netConn.SetDeadline(deadline)
	switch err := s.wait(l, connecting, func(context.Context) error { return client.Handshake() }); {
	case s.conn == nil:
		return errClosed
	case err != nil && describe(err) == errTimeout.Error():
		return errTimeout
	case err != nil:
		s.logf("SSL_do_handshake() failed (%v)", err)
		return errHandshake
	}
	transport.buffering = true
	cn.take(len(cn.unread())) // what came in clear must not pass for protected
	cn.tls = &tlsConn{TLSClient: client, transport: transport, session: want.session}
	cn.source = client
	return nil
}

// verifyCodes are OpenSSL's, which ngx_lua puts before its words.
var verifyCodes = map[string]int{
	"unable to get certificate CRL": 3, "certificate is not yet valid": 9, "certificate has expired": 10,
	"CRL has expired":         12,
	"self-signed certificate": 18, "certificate chain too long": 22, "certificate revoked": 23,
}

// verify checks a server's chain, and its name if one is given.
func verify(chain []*x509.Certificate, name string, trust *tlsconf.Trust, now time.Time) error {
	err := trust.Verify(chain, cmp.Or(name, "unnamed.invalid"), now)
	_, mismatch := errors.AsType[x509.HostnameError](err)
	switch top := chain[len(chain)-1]; {
	case err == nil, mismatch && name == "":
		return nil
	case mismatch:
		return errors.New("certificate host mismatch")
	case verifyCodes[err.Error()] != 0:
		return fmt.Errorf("%d: %w", verifyCodes[err.Error()], err)
	case !tlsconf.OnlyUntrusted(err):
		return err
	case bytes.Equal(top.RawIssuer, top.RawSubject):
		return errors.New("19: self-signed certificate in certificate chain")
	case len(chain) == 1:
		return fmt.Errorf("21: %w", err)
	}
	return errors.New("20: unable to get local issuer certificate")
}
