// Package httpmsg holds what the protocols, the runtime and the upstream client share about HTTP messages.
//
// [Head] and [Client] are the interface between a protocol and the runtime: a parsed request, and the way to read
// its body and answer it. [Body] reads an HTTP/1 body in any framing. [SplitField] and [AppendField] read and write
// header lines, by nginx's rules. [Buffer], [Write] and [Tunnel] move bytes with pooled memory and nginx's kind of
// timeout.
package httpmsg
