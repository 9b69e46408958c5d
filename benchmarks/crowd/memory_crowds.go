package main

import (
	"bytes"
	"encoding/binary"
	"net/http"
	"strings"
)

// crowd is clients that each send the same bytes, and then neither read nor leave.
type crowd struct {
	name         string
	connections  int
	streams      int // requests on each
	filesEach    int // that a connection takes, in edge or here
	requests     func() []byte
	answeredLate bool // the shop answers its hung calls, all at once
}

const allStreams = 128

var crowds = []crowd{
	{name: "slow readers of a cached page", connections: 30_000, streams: 1, filesEach: 1, requests: get("/cached")},
	{name: "slow readers of a proxied page", connections: 15_000, streams: 1, filesEach: 1, requests: get("/page")},
	{name: "uploads that stall", connections: 40_000, streams: 1, filesEach: 1, requests: stalledUpload},
	{name: "HTTP/2 streams that are not read", connections: 400, streams: allStreams, filesEach: 1,
		requests: streams(http.MethodGet, "/cached", 0)},
	{name: "HTTP/2 uploads that wait", connections: 300, streams: allStreams, filesEach: 1,
		requests: streams(http.MethodPost, "/waiting", 3)},
	{name: "hung calls over HTTP/2", connections: 1000, streams: allStreams, filesEach: 1,
		requests: streams(http.MethodGet, "/hung", 0)},
	{name: "hung calls, then all answered", connections: 100_000, streams: 1, filesEach: 2, requests: get("/hung"),
		answeredLate: true},
}

func get(path string) func() []byte {
	return func() []byte {
		return []byte("GET " + path + " HTTP/1.1\r\nHost: shop\r\nAccept-Encoding: gzip\r\n\r\n")
	}
}

func stalledUpload() []byte {
	return []byte("POST /upload HTTP/1.1\r\nHost: shop\r\nContent-Length: 1000000\r\n\r\n" + strings.Repeat("x", 7000))
}

// streams opens all that a connection of HTTP/2 may have. Each sends so many full frames of a body that never ends.
func streams(method, path string, frames int) func() []byte {
	const (
		data, headers, settings    = 0, 1, 4
		ack, endStream, endHeaders = 1, 1, 4
	)
	return func() []byte {
		out := []byte("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
		frame := func(kind, flags byte, stream int, payload []byte) {
			out = binary.BigEndian.AppendUint32(out, uint32(len(payload))<<8|uint32(kind))
			out = binary.BigEndian.AppendUint32(append(out, flags), uint32(stream))
			out = append(out, payload...)
		}
		frame(settings, 0, 0, nil)
		frame(settings, ack, 0, nil)
		var fields []byte
		for _, f := range [][2]string{
			{":method", method}, {":scheme", "http"}, {":authority", "shop"}, {":path", path},
			{"accept-encoding", "gzip"},
		} {
			fields = append(append(fields, 0, byte(len(f[0]))), f[0]...)
			fields = append(append(fields, byte(len(f[1]))), f[1]...)
		}
		flags := byte(endHeaders)
		if frames == 0 {
			flags |= endStream
		}
		for i := range allStreams {
			frame(headers, flags, 2*i+1, fields)
		}
		for i := range allStreams * frames {
			frame(data, 0, 2*(i%allStreams)+1, bytes.Repeat([]byte("x"), 16<<10))
		}
		return out
	}
}
