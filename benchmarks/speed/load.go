package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// load is what a round's client counted. Its times are in microseconds.
type load struct{ Requests, Microseconds, P99, Refused, Failed float64 }

// writeRequests saves the workload for its client: whole requests for wrk, and URLs for h2load.
func (b *bench) writeRequests(w workload) error {
	var file strings.Builder
	for key := range max(w.keys, 1) {
		if w.http2 {
			file.WriteString(w.targetOf(key) + "\n")
		} else {
			file.WriteString(w.request(key) + "\x00")
		}
	}
	return os.WriteFile(b.requestsFile(), []byte(file.String()), 0o644)
}

func (b *bench) requestsFile() string { return filepath.Join(b.dir, "requests") }

func (b *bench) client(ctx context.Context, w workload, args ...string) *exec.Cmd {
	_, cores := w.cores()
	command := pinned(ctx, cores, args...)
	command.Env = append(os.Environ(), "OPENSSL_CONF="+filepath.Join(b.dir, "openssl.cnf"))
	return command
}

func (b *bench) wrk(ctx context.Context, w workload, port, seconds int) (counted load, err error) {
	output, err := b.client(ctx, w, "wrk", "-t1", "-c"+strconv.Itoa(*connections), "-d"+strconv.Itoa(seconds),
		"-s", filepath.Join(b.dir, "wrk.lua"), w.origin(port), "--", b.requestsFile()).Output()
	if err == nil {
		err = json.Unmarshal(output[max(bytes.LastIndexByte(output, '{'), 0):], &counted)
	}
	if err != nil {
		return counted, fmt.Errorf("wrk: %w", err)
	}
	return counted, nil
}

// h2load keeps as many requests under way as wrk does, on fewer connections.
func (b *bench) h2load(ctx context.Context, w workload, port, seconds int) (load, error) {
	const streams = 4
	log := filepath.Join(b.dir, "h2load.log")
	defer func() { _ = os.Remove(log) }()
	args := []string{
		"h2load", "-c", strconv.Itoa(max(*connections/streams, 1)), "-m", strconv.Itoa(streams),
		"-D", strconv.Itoa(seconds), "--log-file", log, "-B", w.origin(port), "-i", b.requestsFile(),
		"--tls13-ciphers", "TLS_AES_128_GCM_SHA256", "-H", ":authority: shop.example",
	}
	for _, field := range w.fields(0) {
		// Over HTTP/2, a browser sends each cookie as a field.
		if cookies, found := strings.CutPrefix(field, "Cookie: "); found {
			for cookie := range strings.SplitSeq(cookies, "; ") {
				args = append(args, "-H", "cookie: "+cookie)
			}
		} else {
			args = append(args, "-H", field)
		}
	}
	err := b.client(ctx, w, args...).Run()
	lines, _ := os.ReadFile(log)
	if err != nil || len(lines) == 0 {
		return load{}, fmt.Errorf("h2load made no requests (%w)", err)
	}
	counted := load{Microseconds: float64(seconds) * 1e6}
	var took []float64
	for line := range strings.Lines(string(lines)) {
		var start, status int64
		var microseconds float64
		if _, err := fmt.Sscan(line, &start, &status, &microseconds); err != nil || status != int64(w.status) {
			counted.Failed++
		}
		took = append(took, microseconds)
	}
	slices.Sort(took)
	counted.Requests = float64(len(took))
	counted.P99 = took[len(took)*99/100]
	return counted, nil
}
