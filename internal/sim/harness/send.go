package harness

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
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/text/hostnames"
	"github.com/edge/edge/internal/transport/httpmsg"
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
	Result
	Endpoint        Endpoint
	Header          http.Header
	Body            []byte
	Took            time.Duration
	Truncated       bool // the connection was closed before the answer was whole
	Cache, Priority string

	done atomic.Bool
}

// Done reports whether the request has ended.
func (r *Response) Done() bool { return r.done.Load() }

var defaultClient = netip.MustParseAddr("203.0.113.1")

var requestLine = regexp.MustCompile(
	`^(?:([A-Za-z_-]+) +)?((?i:https?)://[^/?\s]+)?([/?]\S*)?(?: +(HTTP/(?:1\.[01]|2\.0)))?$`)

// Send starts a request, which goes on when the clock is moved.
func (w *Simulation) Send(req Request) (*Response, error) {
	parts := requestLine.FindStringSubmatch(strings.TrimSpace(req.Line))
	if parts == nil || parts[2]+parts[3] == "" {
		return nil,
			fmt.Errorf(`invalid request %q, expected such as "GET /item/7" or "POST https://shop.test/cart", `+
				`with spaces in it as %%20`, req.Line)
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
	to := Address{
		origin.Scheme, cmp.Or(string(hostnames.FromHeader(req.Header.Get("Host"))), origin.Hostname()), uint16(port),
	}
	endpoint, found := w.FindEndpoint(to)
	if !found {
		return nil, fmt.Errorf("no server listens for %s", cmp.Or(parts[2], "requests"))
	}
	head := &httpmsg.Head{
		Method: cmp.Or(strings.ToUpper(parts[1]), http.MethodGet), Protocol: cmp.Or(parts[4], "HTTP/1.1"),
	}
	for _, f := range req.Header.Fields() {
		head.Header.Append(f)
	}
	head.Target = []byte(parts[3])
	if !strings.HasPrefix(parts[3], "/") {
		head.Target = []byte("/" + parts[3])
	}
	if head.Header.Get("Host") == nil {
		head.Header.Add("Host", []byte(cmp.Or(origin.Host, endpoint.Host)))
	}
	v := w.newRequestClient(head, req)
	v.response.Endpoint = endpoint
	w.Clock.Go(func() { v.serve(endpoint.VirtualListener, from.Unmap(), head) })
	return v.response, nil
}

// Await moves the clock until the request has ended.
func (w *Simulation) Await(r *Response) error {
	if !w.Clock.Await(r.Done, maxWait) {
		return fmt.Errorf("the request has no answer after %.0f hours", maxWait.Hours())
	}
	return nil
}

// requestClient is the client of a [Request].
type requestClient struct {
	Client
	simulation *Simulation
	request    Request
	body       io.Reader
	response   *Response
	headOnly   bool
}

func (w *Simulation) newRequestClient(head *httpmsg.Head, req Request) *requestClient {
	head.Line = fmt.Appendf(nil, "%s %s %s", head.Method, head.Target, head.Protocol)
	head.Start = w.Clock.Now()
	head.Length = int64(len(req.Body))
	if req.Body != nil {
		head.Header.Set("Content-Length", strconv.AppendInt(nil, head.Length, 10))
	}
	head.RefuseDuplicates()
	return &requestClient{
		simulation: w, request: req, body: bytes.NewReader(req.Body), response: &Response{Header: http.Header{}},
	}
}

func (v *requestClient) serve(listener *edge.VirtualListener, from netip.Addr, head *httpmsg.Head) {
	listener.Serve(netip.AddrPortFrom(from, 40000), head, v)
	v.response.done.Store(true)
}

func (v *requestClient) Arrive(r plugin.Request) {
	if v.request.Arrive != nil {
		v.request.Arrive(r)
	}
}

func (v *requestClient) Leave(r plugin.Request) {
	v.response.Result = ResultOf(r)
	v.response.Took = v.simulation.Clock.Now().Sub(r.Start())
	v.response.Cache = string(modapi.RecordOf(r).Cache)
	v.response.Priority = modapi.PriorityOf(r).String()
	if v.request.Leave != nil {
		v.request.Leave(r)
	}
}

func (v *requestClient) ReadBody(p []byte, _ time.Duration) (int, error) { return v.body.Read(p) }

func (v *requestClient) WriteHead(head *plugin.Response, how httpmsg.SendOptions) {
	for _, f := range head.Header.Fields() {
		v.response.Header.Add(string(f.Name), string(f.Value))
	}
	if head.Length >= 0 && !httpmsg.Bodyless(head.Status) {
		v.response.Header.Set("Content-Length", strconv.FormatInt(head.Length, 10))
	}
	v.headOnly = how.HeadOnly || httpmsg.Bodyless(head.Status)
}

// maxBodySize bounds what is kept of a response.
const maxBodySize = 64 << 20

func (v *requestClient) Write(p []byte) (int, error) {
	if len(v.response.Body)+len(p) > maxBodySize {
		return 0, io.ErrShortWrite
	}
	if !v.headOnly {
		v.response.Body = append(v.response.Body, p...)
	}
	return v.Client.Write(p)
}

func (v *requestClient) WriteFile(f *os.File, offset, length int64) error {
	return httpmsg.CopyFile(v, f, offset, length)
}

func (v *requestClient) Abort() { v.response.Truncated = true }
