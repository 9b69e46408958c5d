package edge

import (
	"context"
	"io"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/storage/spool"
	"github.com/edge/edge/internal/text/hostnames"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// maxRedirects bounds internal redirects and rewrites together, as in nginx.
const maxRedirects = 10

// request is the [plugin.Request]. Its memory is reused, and its state starts at zero.
type request struct {
	state
	response  plugin.Response
	sent      plugin.Header // the fields as they came
	arena     []byte
	line      []byte // for the error log
	values    []value
	slots     []plugin.Releaser
	used      []bool // of slots
	early     []plugin.Releaser
	filters   []plugin.Handler
	wrappers  []func(plugin.BodyWriter) plugin.BodyWriter
	finishers []modapi.Finisher    // that have not run
	carried   []*modapi.OrderCheck // of the locations in which the request was stopped
	stamp     uint64               // tells this request's values from an earlier one's
}

type state struct {
	firstFilter  plugin.Handler
	connection   *connection
	config       *config
	head         *httpmsg.Head
	client       httpmsg.Client
	parentMethod string          // "" unless this is a subrequest
	children     *sync.WaitGroup // in the background
	subrequests  *atomic.Int32   // the subrequests in progress under one client's request
	nesting      int             // of subrequests
	fragment     *fragment       // nil unless this is one
	number       int64           // on its connection
	clientAddr   netip.AddrPort

	method     string
	target     []byte
	uri, args  []byte
	hostName   []byte
	uriChanged bool
	captures   captures
	depth      int // of variables being computed

	host      *host
	at        *block
	internal  bool
	relocate  bool
	access    access
	rewritten bool
	redirects int
	rewrites  int // those of the redirects that only chose another location

	store      spool.Store
	body       *io.SectionReader
	peeked     *io.SectionReader // all of it, while nobody has taken it
	bodyFile   string            // a copy that has a name
	bodyTaken  bool
	bodyLength int64

	record       modapi.Record
	failedCheck  failedCheck
	errorStatus  int  // what error_page keeps or sets
	inErrorPage  bool // and may not go to another
	hadErrorPage bool
	answered     bool // the present location is in the record
	unfiltered   bool
	replaced     bool // a filter has refused a response
	writer       plugin.BodyWriter
	headerSent   bool
	noPage       bool
	mustClose    bool
	complete     bool
	endHeld      bool // the response's last bytes wait for the Log phase

	ctx    context.Context
	cancel context.CancelFunc
}

var requests = sync.Pool{New: func() any { return new(request) }}

func newRequest(c *connection, config *config, head *httpmsg.Head, client httpmsg.Client) *request {
	r := requests.Get().(*request)
	r.connection = c
	r.config = config
	r.head = head
	r.client = client
	r.clientAddr = c.remote
	r.method = head.Method
	r.bodyLength = head.Length
	r.response.Length = -1
	r.stamp++
	r.noteSent(&head.Header)
	if missing := config.variables.slots - len(r.values); missing > 0 {
		r.values = append(r.values, make([]value, missing)...)
	}
	return r
}

// noteSent copies the list and shares the bytes, which no change to a header overwrites.
func (r *request) noteSent(header *plugin.Header) {
	r.sent.Reset()
	for _, field := range header.Fields() {
		r.sent.Append(field)
	}
}

// release gives back all that the request took.
func (r *request) release() {
	r.finish()
	if r.children != nil {
		r.children.Wait() // they use this request's memory
	}
	if r.cancel != nil {
		r.cancel()
	}
	for i, used := range r.used {
		if used {
			r.releaseSlot(i)
		}
	}
	r.store.Release()
	r.removeBodyFile()
	r.state = state{record: modapi.Record{Answers: r.record.Answers[:0]}}
	r.sent.Reset()
	r.response.Header.Reset()
	r.response = plugin.Response{Header: r.response.Header}
	r.arena = r.arena[:0]
	r.filters = r.filters[:0]
	r.early = r.early[:0]
	r.carried = slices.Delete(r.carried, 0, len(r.carried))
	requests.Put(r)
}

func (r *request) releaseSlot(index int) {
	// State whose Release panicked is not fit for another request.
	slot := r.slots[index]
	r.slots[index] = nil
	r.used[index] = false
	defer r.logPanic()
	slot.Release()
	r.slots[index] = slot
}

func (r *request) Slot(index int) *plugin.Releaser {
	for index >= len(r.slots) {
		r.slots = append(r.slots, nil)
		r.used = append(r.used, false)
	}
	r.used[index] = true
	return &r.slots[index]
}

const (
	firstArena   = 1 << 10
	largestArena = 32 << 10
)

func (r *request) Alloc(n int) []byte {
	start := len(r.arena)
	if r.arena == nil || n > cap(r.arena)-start {
		if n > largestArena/2 {
			return make([]byte, 0, n)
		}
		// What was handed out stays in the old arena, which the collector takes afterwards.
		r.arena = make([]byte, 0, min(max(firstArena, 2*(cap(r.arena)+n)), largestArena))
		start = 0
	}
	r.arena = r.arena[:start+n]
	return r.arena[start : start : start+n]
}

func (r *request) text(s string) []byte { return append(r.Alloc(len(s)), s...) }

func (r *request) Context() context.Context {
	if r.ctx == nil {
		r.ctx, r.cancel = context.WithCancel(context.Background())
		r.client.Watch(r.cancel)
	}
	return r.ctx
}

func (r *request) now() time.Time { return r.config.options.Clock.Now() }

func (r *request) Method() string          { return r.method }
func (r *request) SetMethod(method string) { r.method = method }
func (r *request) SentMethod() string      { return r.head.Method }
func (r *request) URI() []byte             { return r.uri }
func (r *request) Args() []byte            { return r.args }
func (r *request) SetArgs(args []byte) {
	r.args = args
	r.uriChanged = true
}
func (r *request) Target() ([]byte, bool)               { return r.target, !r.uriChanged }
func (r *request) Protocol() string                     { return r.head.Protocol }
func (r *request) Header() *plugin.Header               { return &r.head.Header }
func (r *request) SentHeader() *plugin.Header           { return &r.sent }
func (r *request) ClientAddr() netip.AddrPort           { return r.clientAddr }
func (r *request) SetClientAddr(address netip.AddrPort) { r.clientAddr = address }
func (r *request) Start() time.Time                     { return r.head.Start }
func (r *request) Record() *modapi.Record               { return &r.record }
func (r *request) Block() plugin.Block                  { return r.at }
func (r *request) Enter(b plugin.Block)                 { r.at = b.(*block) }
func (r *request) Relocate(again bool)                  { r.relocate = again }
func (r *request) Internal() bool                       { return r.internal }
func (r *request) Redirects() int                       { return r.redirects - r.rewrites }
func (r *request) Shard() int                           { return r.connection.shard }
func (r *request) Rewritten() bool                      { return r.rewritten }

func (r *request) SetURI(path []byte) {
	r.uri = path
	r.uriChanged = true
	r.rewritten = true
	r.internal = true
}

func (r *request) SetFoundURI(path []byte) {
	r.uri = path
	r.rewritten = true
}

func (r *request) ReleaseEarly(x plugin.Releaser) { r.early = append(r.early, x) }

func (r *request) SetHost(field []byte) {
	r.hostName = hostnames.AppendLower(r.Alloc(len(field)), hostnames.FromHeader(field))
}
