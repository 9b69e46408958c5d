//go:build race

package sockets

import "sync/atomic"

var transfers atomic.Int64

// noteTransfer tells the race detector that a reply comes after its request, as package syscall does for its own calls.
func noteTransfer() { transfers.Add(1) }
