package rehearsal

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/edge"
	"github.com/edge/edge/internal/hostnames"
	"github.com/edge/edge/internal/wire"
	"github.com/edge/edge/plugin"
)

// Request is one that a person has written down.
type Request struct {
	Line   string // such as "GET /a", "/a" or "POST https://shop.test:8443/a"
	Header plugin.Header
	Body   []byte
	From   string // an address
	// Arrive and Leave, if given, see it before and after all phases.
	Arrive, Leave func(plugin.Request)
}

// Response is the answer to a [Request], once it is Done.
type Response struct {
	Verdict
	Entrance        Entrance
	Header          http.Header
	Body            []byte
	Took            time.Duration
	Cut             bool // the connection was closed before the answer was whole
	Cache, Priority string

	done atomic.Bool
}

// Done reports whether the request has ended.
func (r *Response) Done() bool { return r.done.Load() }

var defaultClient = netip.MustParseAddr("203.0.113.1")

var requestLine = regexp.MustCompile(`^(?:([A-Za-z_-]+) +)?((?i:https?)://[^/?\s]+)?([/?]\S*)?(?: +(HTTP/(?:1\.[01]|2\.0)))?$`)

// Send starts a request, which goes on when the clock is moved.
func (w *World) Send(req Request) (*Response, error) {
	parts := requestLine.FindStringSubmatch(strings.TrimSpace(req.Line))
	if parts == nil || parts[2]+parts[3] == "" {
		return nil, fmt.Errorf(`invalid request %q, expected such as "GET /item/7" or "POST https://shop.test/cart", with spaces in it as %%20`, req.Line)
	}
	from, err := netip.ParseAddr(cmp.Or(req.From, defaultClient.String()))
	if err != nil {
		return nil, fmt.Errorf("invalid client address %q", req.From)
	}
	origin, err := url.Parse(parts[2])
	if err != nil {
		return nil, err
	}
	port, _ := strconv.ParseUint(origin.Port(), 10, 16) // 0 is any, and a larger one is not listened on
	to := Address{origin.Scheme, cmp.Or(string(hostnames.FromHeader(req.Header.Get("Host"))), origin.Hostname()), uint16(port)}
	entrance, found := w.Entrance(to)
	if !found {
		return nil, fmt.Errorf("no server listens for %s", cmp.Or(parts[2], "requests"))
	}
	head := &wire.Head{Method: cmp.Or(strings.ToUpper(parts[1]), http.MethodGet), Protocol: cmp.Or(parts[4], "HTTP/1.1")}
	for _, f := range req.Header.Fields() {
		head.Header.Append(f)
	}
	if head.Target = []byte(parts[3]); !strings.HasPrefix(parts[3], "/") {
		head.Target = []byte("/" + parts[3])
	}
	if head.Header.Get("Host") == nil {
		head.Header.Add("Host", []byte(cmp.Or(origin.Host, entrance.Host)))
	}
	v := w.newVisitor(head, req)
	v.response.Entrance = entrance
	w.Clock.Go(func() { v.visit(entrance.VirtualListener, from.Unmap(), head) })
	return v.response, nil
}

// Await moves the clock until the request has ended.
func (w *World) Await(r *Response) error {
	if !w.Clock.Await(r.Done, patience) {
		return fmt.Errorf("the request has no answer after %.0f hours", patience.Hours())
	}
	return nil
}

// visitor is the client of a [Request].
type visitor struct {
	Client
	world    *World
	request  Request
	body     io.Reader
	response *Response
	headOnly bool
}

func (w *World) newVisitor(head *wire.Head, req Request) *visitor {
	head.Line = fmt.Appendf(nil, "%s %s %s", head.Method, head.Target, head.Protocol)
	if head.Start, head.Length = w.Clock.Now(), int64(len(req.Body)); req.Body != nil {
		head.Header.Set("Content-Length", strconv.AppendInt(nil, head.Length, 10))
	}
	head.RefuseDuplicates()
	return &visitor{world: w, request: req, body: bytes.NewReader(req.Body), response: &Response{Header: http.Header{}}}
}

func (v *visitor) visit(door *edge.VirtualListener, from netip.Addr, head *wire.Head) {
	door.Serve(netip.AddrPortFrom(from, 40000), head, v)
	v.response.done.Store(true)
}

func (v *visitor) Arrive(r plugin.Request) {
	if v.request.Arrive != nil {
		v.request.Arrive(r)
	}
}

func (v *visitor) Leave(r plugin.Request) {
	read := func(name string) string { return string(v.world.Config.FindVariable(name).Get(r)) }
	v.response.Verdict, v.response.Took = v.world.Verdict(r), v.world.Clock.Now().Sub(r.Start())
	v.response.Cache, v.response.Priority = read("upstream_cache_status"), read("edge_priority")
	if v.request.Leave != nil {
		v.request.Leave(r)
	}
}

func (v *visitor) ReadBody(p []byte, _ time.Duration) (int, error) { return v.body.Read(p) }

func (v *visitor) WriteHead(head *plugin.Response, how wire.SendOptions) {
	for _, f := range head.Header.Fields() {
		v.response.Header.Add(string(f.Name), string(f.Value))
	}
	if head.Length >= 0 && !wire.Bodyless(head.Status) {
		v.response.Header.Set("Content-Length", strconv.FormatInt(head.Length, 10))
	}
	v.headOnly = how.HeadOnly || wire.Bodyless(head.Status)
}

// longestBody bounds what is kept of a response.
const longestBody = 64 << 20

func (v *visitor) Write(p []byte) (int, error) {
	if len(v.response.Body)+len(p) > longestBody {
		return 0, io.ErrShortWrite
	}
	if !v.headOnly {
		v.response.Body = append(v.response.Body, p...)
	}
	return v.Client.Write(p)
}

func (v *visitor) WriteFile(f *os.File, offset, length int64) error {
	return wire.CopyFile(v, f, offset, length)
}

func (v *visitor) Abort() { v.response.Cut = true }
