package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"
)

const faultLength, reloadEvery = 5 * time.Second, 1700 * time.Millisecond

// fault lasts until its context ends, and then mends what it broke.
type fault struct {
	name string
	run  func(context.Context, *site) error
}

var faults = []fault{
	{"the upstream fails", withOriginMode(failing)},
	{"slow and vanishing clients", badClients},
	{"the upstream is slow", withOriginMode(slow)},
	{"Redis freezes", freezeRedis},
	{"the cache's disk is full", fillDisk},
	{"the upstream cuts answers off", withOriginMode(cutOff)},
	{"the limit on open files is reached", exhaustFiles},
	{"Redis dies", killRedis},
	{"the upstream is down", stopOrigin},
}

// during reloads edge all through the fault.
func (f fault) during(ctx context.Context, s *site) error {
	lasting, cancel := context.WithTimeout(ctx, faultLength)
	defer cancel()
	go func() {
		for pause(lasting, rand.N(2*reloadEvery)) {
			_ = s.edge.Command.Process.Signal(syscall.SIGHUP) // a crash is noticed below
		}
	}()
	err := f.run(lasting, s)
	select {
	case end := <-s.ended:
		return errors.Join(errors.New("edge has ended"), end)
	default:
		return cmp.Or(ctx.Err(), err)
	}
}

func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

func withOriginMode(m originMode) func(context.Context, *site) error {
	return func(ctx context.Context, s *site) error {
		s.origin.mood.Store(int32(m))
		<-ctx.Done()
		s.origin.mood.Store(int32(healthy))
		return nil
	}
}

func stopOrigin(ctx context.Context, s *site) error {
	_ = s.shop.Close()
	<-ctx.Done()
	return s.startOrigin()
}

func freezeRedis(ctx context.Context, s *site) error {
	err := s.redis.Process.Signal(syscall.SIGSTOP)
	<-ctx.Done()
	return errors.Join(err, s.redis.Process.Signal(syscall.SIGCONT))
}

func killRedis(ctx context.Context, s *site) error {
	s.stopRedis()
	<-ctx.Done()
	return s.startRedis()
}

// fillDisk goes on filling it, since the cache makes room.
func fillDisk(ctx context.Context, s *site) error {
	filler, err := os.Create(fmt.Sprintf("/proc/%d/root%s/small-disk/filler", s.edge.Command.Process.Pid, s.prefix))
	if err != nil {
		return err
	}
	defer filler.Close()
	for block := make([]byte, diskSize); pause(ctx, 50*time.Millisecond); {
		if _, err := filler.Write(block); err != nil && !errors.Is(err, syscall.ENOSPC) {
			return err
		}
	}
	return filler.Truncate(0)
}

func exhaustFiles(ctx context.Context, s *site) error {
	for range fileLimit + 100 {
		if conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.address); err == nil {
			defer conn.Close()
		}
	}
	<-ctx.Done()
	return nil
}

func badClients(ctx context.Context, s *site) error {
	var all sync.WaitGroup
	for i := range 40 {
		all.Go(func() {
			for pause(ctx, 50*time.Millisecond) {
				if conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.address); err == nil {
					stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
					misbehave(ctx, conn.(*net.TCPConn), i)
					stop()
					_ = conn.Close()
				}
			}
		})
	}
	all.Wait()
	return nil
}

func misbehave(ctx context.Context, conn *net.TCPConn, manner int) {
	path := paths[rand.N(len(paths))]
	head := fmt.Sprintf(" HTTP/1.1\r\nHost: shop.test\r\nX-Shopper: stranger-%d\r\n", rand.Int())
	get := "GET " + path + head + "\r\n"
	post := "POST /order" + head + "Content-Length: 100000\r\n\r\n"
	switch manner % 6 {
	case 0: // sends its head a byte at a time
		for i := 0; i < len(get) && pause(ctx, 100*time.Millisecond); i++ {
			fmt.Fprint(conn, get[i:i+1])
		}
	case 1: // stalls in its body
		fmt.Fprint(conn, post, strings.Repeat("x", 50_000))
		_, _ = io.Copy(io.Discard, conn)
	case 2: // asks for much, and reads nothing
		fmt.Fprint(conn, strings.Repeat(get, 50))
		<-ctx.Done()
	case 3: // leaves before the answer
		fmt.Fprint(conn, get)
	case 4: // resets in its body
		fmt.Fprint(conn, post, strings.Repeat("x", rand.N(100_000)))
		_ = conn.SetLinger(0)
	case 5: // resets in the answer
		fmt.Fprint(conn, get)
		_, _ = conn.Read(make([]byte, 100))
		_ = conn.SetLinger(0)
	}
}
