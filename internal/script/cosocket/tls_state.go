package cosocket

import (
	"crypto/tls"

	lua "github.com/yuin/gopher-lua"
)

// TLSState returns what a socket's handshake settled; nil if value is no socket, or has made none.
func TLSState(value lua.LValue) *tls.ConnectionState {
	s := socketOf(value)
	if s == nil || s.conn == nil || s.conn.tls == nil {
		return nil
	}
	return new(s.conn.tls.ConnectionState())
}
