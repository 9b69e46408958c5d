package openssl

import (
	"crypto/tls"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/cosocket"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/script/ngxutil"
)

// openSSL has what binds a login to its TLS connection, as SCRAM-SHA-256-PLUS does.
func openSSL(_ bind.Host, l *lua.LState) lua.LValue {
	module, metatable := newClass(l, "ssl", map[string]func(*tls.ConnectionState, *lua.LState) int{
		"get_peer_certificate": func(state *tls.ConnectionState, l *lua.LState) int {
			if len(state.PeerCertificates) == 0 {
				return bind.Push(l, lua.LNil)
			}
			return bind.Push(l, newObject(l, "x509", certificate{state.PeerCertificates[0]}))
		},
	})
	refuse(l, module, "ssl", "from_request get_peer_cert_chain get_ciphers get_cipher_name")
	return luavm.SetFuncs(l, module, bind.Functions{"from_socket": func(l *lua.LState) int {
		state := cosocket.TLSState(l.Get(1))
		if state == nil {
			return bind.Fail(l, "ssl.from_socket: expect a socket that has made a TLS handshake at #1")
		}
		return bind.Push(l, ngxutil.NewObject(state, metatable))
	}})
}
