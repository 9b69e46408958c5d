// Package http2 serves HTTP/2, on the framer and the HPACK decoder of golang.org/x/net.
//
// A [Conn] is one connection, whose TLS and ALPN the runtime has already dealt with. Its work is three kinds of job on
// one pool of workers: reading its frames, serving a stream, and writing what the streams have made. While none of
// them blocks, one goroutine does them all, and one write carries every response that is ready. One that blocks
// holds up no other. An idle connection is parked, and has neither a goroutine nor a buffer.
//
// Each stream reaches the runtime as an [httpmsg.Client]. One mutex guards a connection and its streams, and is never
// held during a read, a write or a call to the runtime.
package http2
