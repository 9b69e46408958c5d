// Package sockets opens TCP and Unix sockets, with [Listen] and [Dial].
//
// On Linux a TCP socket is a [Conn], driven by edge's own epoll sets in place of package net's. That allows four
// things:
//
//   - A socket knows when it is empty, and makes no system call to find out (pollstate_linux.go).
//   - An idle socket can be parked, with no goroutine waiting on it.
//   - Moving a deadline touches a timer only when it must.
//   - When many sockets are ready at once, their small writes are made together (batch_linux.go).
//
// Elsewhere sockets are package net's. So callers hold a [net.Conn], and test for the optional interfaces in
// capabilities.go. [TLSServer] and [TLSClient] keep parking and the idle check true under TLS, which has buffers of
// its own.
package sockets
