package compat

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/edge/edge/internal/testkit/edgetest"
)

// client talks to a node: a release's process, or this version's server in memory.
type client struct {
	*testing.T
	dial func(ctx context.Context, network, address string) (net.Conn, error)
}

type response struct {
	status int
	header http.Header
	body   string
}

// do sends a request such as "GET /". Each header is a line such as "Cookie: a=b".
func (c client) do(line, body string, headers ...string) (response, error) {
	method, target, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(c.Context(), method, "http://shop.test"+target, strings.NewReader(body))
	if err != nil {
		return response{}, err
	}
	request.Header.Set("Accept", "application/json")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	transport := &http.Transport{DialContext: c.dial, DisableKeepAlives: true, ResponseHeaderTimeout: time.Minute}
	answer, err := transport.RoundTrip(request)
	if err != nil {
		return response{}, err
	}
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	return response{answer.StatusCode, answer.Header, string(text)}, err
}

// want is do, and ends the test unless the response has that status.
func (c client) want(status int, line, body string, headers ...string) response {
	c.Helper()
	r, err := c.do(line, body, headers...)
	if err != nil || r.status != status {
		c.Fatalf("%s: got %d %.200q, %v; want %d", line, r.status, r.body, err, status)
	}
	return r
}

func (c client) get(status int, target string, headers ...string) response {
	c.Helper()
	return c.want(status, "GET "+target, "", headers...)
}

// admin calls the admin API. line is such as "PUT switches/promo".
func (c client) admin(line, body string) response {
	c.Helper()
	line = strings.Replace(line, " ", " /edge/api/", 1)
	return c.want(http.StatusOK, line, body, edgetest.Login("root", edgetest.Password))
}

func (c client) eventually(what string, holds func() bool) {
	c.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.Fatalf("timed out waiting until %s", what)
		}
	}
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %.200q", err, text)
	}
	return value
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
