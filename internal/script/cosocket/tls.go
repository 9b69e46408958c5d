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
	"github.com/edge/edge/internal/tlsconf"
)

// secureConn is TLS over a link's connection.
type secureConn struct {
	*tls.Conn
	under   *outbox
	session *session
	trusted *tlsconf.Trust // what the certificate has been checked by, if anything
	name    string         // and for which name
}

// outbox collects what TLS writes after the handshake, so that encrypting never waits.
type outbox struct {
	net.Conn
	holding bool
	dry     bool // reads find nothing

	mu   sync.Mutex
	held []byte
}

func (o *outbox) Write(p []byte) (int, error) {
	if !o.holding {
		return o.Conn.Write(p)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.held = append(o.held, p...)
	return len(p), nil
}

func (o *outbox) Read(p []byte) (int, error) {
	if o.dry {
		return 0, os.ErrDeadlineExceeded
	}
	return o.Conn.Read(p)
}

func (c *secureConn) seal(p []byte) ([]byte, error) {
	if _, err := c.Write(p); err != nil {
		return nil, err
	}
	c.under.mu.Lock()
	defer c.under.mu.Unlock()
	sealed := c.under.held
	c.under.held = nil
	return sealed, nil
}

// drained reports whether TLS holds no data of its own. If it does, they move to k's buffer.
func (c *secureConn) drained(k *link) bool {
	c.under.dry = true
	defer func() { c.under.dry = false }()
	k.makeRoom()
	n, _ := c.Read(k.buffer[len(k.buffer):cap(k.buffer)])
	k.buffer = k.buffer[:len(k.buffer)+n]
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
	want.session, _ = wrapped[*session](l.Get(2))
	if l.ToBool(3) {
		want.name = bind.CheckText(l, 3)
	}
	switch err := s.shakeHands(l, want); {
	case err != nil:
		return result(l, err)
	case l.Get(2) == lua.LFalse:
		return bind.Push(l, lua.LTrue)
	}
	return bind.Push(l, wrap(s.link.secure.session))
}

func (s *socket) shakeHands(l *lua.LState, want handshake) error {
	err := s.ready(l, anything)
	if err != nil {
		return err
	}
	k, trust := s.link, &s.settings.trust
	if k.secure == nil {
		err = s.encrypt(l, want)
	}
	// A pooled connection may have been made by a script that checked less.
	if c := k.secure; err == nil && want.verify && (c.trusted != trust || c.name != want.name) {
		if err = verify(c.ConnectionState().PeerCertificates, want.name, trust, s.clock.Now()); err != nil {
			s.logf("lua ssl certificate verify error: (%v)", err)
		}
		c.trusted, c.name = trust, want.name
	}
	if err != nil {
		s.hangUp()
	}
	return err
}

var errHandshake = errors.New("handshake failed")

func (s *socket) encrypt(l *lua.LState, want handshake) error {
	k, config := s.link, s.settings.tls.Clone()
	if want.session == nil {
		want.session = &session{tls.NewLRUClientSessionCache(1)}
	}
	config.ServerName, config.ClientSessionCache = want.name, want.session
	if certificate := s.certificate; certificate != nil {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return certificate, nil }
	}
	under, deadline := &outbox{Conn: k.conn}, s.clock.Now().Add(s.timeouts().connect)
	conn := tls.Client(under, config)
	_ = k.conn.SetDeadline(deadline)
	switch err := s.wait(l, connecting, func(context.Context) error { return conn.Handshake() }); {
	case s.link == nil:
		return errClosed
	case err != nil && describe(err) == errTimeout.Error():
		return errTimeout
	case err != nil:
		s.logf("SSL_do_handshake() failed (%v)", err)
		return errHandshake
	}
	under.holding = true
	k.take(len(k.unread())) // what came in clear must not pass for protected
	k.secure, k.source = &secureConn{Conn: conn, under: under, session: want.session}, conn
	return nil
}

// verifyCodes are OpenSSL's, which ngx_lua puts before its words.
var verifyCodes = map[string]int{
	"unable to get certificate CRL": 3, "certificate is not yet valid": 9, "certificate has expired": 10, "CRL has expired": 12,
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
