package sockets

import "testing"

func TestTheBuffersOfTLSAreFound(t *testing.T) {
	if !handshakeBuffer.found || !recordBuffer.found {
		t.Error("crypto/tls has changed, so idle connections take more memory with this Go")
	}
}
