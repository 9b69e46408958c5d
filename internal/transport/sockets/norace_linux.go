//go:build !race

package sockets

func noteTransfer() {}
