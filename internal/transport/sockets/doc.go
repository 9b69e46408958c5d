// Package sockets opens the machine's sockets.
//
// On Linux they are driven by an epoll set of their own, in place of package
// net's, because that allows three things. A socket knows when it is empty,
// and makes no system call to find out. An idle one can be parked, with no
// goroutine waiting on it. And a deadline touches a timer only when it must.
// Elsewhere they are package net's.
package sockets
