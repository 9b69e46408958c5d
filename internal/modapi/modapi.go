package modapi

import (
	"context"
	"io"
	"net/netip"
	"os"
	"regexp"
	"time"

	"github.com/edge/edge/internal/base/descriptors"
	"github.com/edge/edge/internal/base/headroom"
	"github.com/edge/edge/internal/base/priority"
	"github.com/edge/edge/plugin"
)

// The runtime alone implements the interfaces of package plugin, and asserts at compile time that it
// implements those below too. So these five conversions cannot fail, and no module makes its own.

// RequestOf returns the private side of a request that the runtime gave out.
func RequestOf(r plugin.Request) Request { return r.(Request) }

// ConfigOf returns the private side of a configuration.
func ConfigOf(c plugin.Config) Config { return c.(Config) }

// BlockOf returns the private side of a block.
func BlockOf(b plugin.Block) Block { return b.(Block) }

// ChainOf returns the private side of a chain.
func ChainOf(c plugin.Chain) Chain { return c.(Chain) }

// RegexpOf returns the private side of a pattern.
func RegexpOf(re plugin.Regexp) Regexp { return re.(Regexp) }

// Request is all that the runtime has of a [plugin.Request].
type Request interface {
	plugin.Request
	// Record is what has happened to the request so far.
	Record() *Record
	// SentHeader is the header as the client sent it, whatever a policy has changed since. A subrequest has
	// its parent's. It is only for reading.
	SentHeader() *plugin.Header
	// Connection is the same for all requests of one connection.
	Connection() ConnectionID
	// Shard is that of its connection, below sockets.Shards. State that is kept by it tends to stay with one core.
	Shard() int
	// PeekBody takes in a body of up to limit bytes, and leaves it to be read or streamed as if it had not.
	// A longer one is no failure, nor is one that takes longer in all than a patience other than 0.
	// Any outcome but Next must be returned by the handler.
	PeekBody(limit int64, patience time.Duration) plugin.Outcome
	// HeldBody returns the body if all of it has been peeked at or read. It is the same value for as long as it is
	// the same body, so use only its ReadAt.
	HeldBody() *io.SectionReader
	// OnFinish has f called exactly once, however the request or subrequest ends, as soon as its record
	// and status are final: just before the header of its response goes, or when it ends without one.
	// So the client's next request sees the effect.
	OnFinish(f Finisher)
	// OnFinishFirst is OnFinish for one that must run before the others, and so before stock is settled.
	OnFinishFirst(f Finisher)
	// SetFirstFilter runs h before the location's filters, wherever the request ends up.
	SetFirstFilter(h plugin.Handler)
	// SkipFilters has the response go out as its handler makes it, past all filters but the first.
	SkipFilters()
	// Include serves a fragment of this request's response.
	Include(Fragment)
	// RunCarriedChecks runs the order checks of the locations in which the request was stopped.
	// The runtime does so itself for a write in a fallback.
	RunCarriedChecks() plugin.Outcome
	// Recompute has a variable that is computed once a request, as a map's is, computed again.
	Recompute(plugin.Var)
	// PeekPriority is [PriorityOf] for a caller that asks only now and then, and so must leave no trace: a map
	// that it computes is computed again when it is next used.
	PeekPriority() priority.Level
	// SetHost changes $host, but not the server that was chosen by it.
	SetHost([]byte)
	// EndKeepAlive closes an HTTP/1 connection after this response. Call it before the header is sent.
	EndKeepAlive()
	// SendNoPage has the request's outcome sent as a bare status, past its fallback and its error page.
	SendNoPage()
	// MakeRoom closes unused connections if descriptors are short, and may wait a moment for that.
	MakeRoom()
	// HasSubrequests reports whether it has made any, or is one.
	HasSubrequests() bool
	// Enter switches to the settings of an "if" block.
	Enter(plugin.Block)
	// Relocate, in the Rewrite or Adjust phase, says whether to look for a location again afterwards.
	Relocate(again bool)
	// Rewritten reports whether URI has changed since the location was chosen.
	Rewritten() bool
	// SetFoundURI is SetURI for try_files, after which proxy_pass still sends the target as it came.
	SetFoundURI(path []byte)
	// HasErrorPage reports whether error_page covers status.
	HasErrorPage(status int) bool
	// Detach runs work in the background, on a subrequest that is a copy of this
	// request but for its Locals and its Record, and whose Context is ctx. Unless a body
	// has been read, the request can end, and its connection go on, before work does.
	Detach(ctx context.Context, work func(plugin.Request))
}

// ConnectionID is a connection's serial number. As middleware, edge knows a connection only by its peer.
type ConnectionID struct {
	Serial uint64
	Peer   netip.AddrPort
}

// Finisher is work that waits for the result of a request. It is an interface so that adding one allocates nothing.
type Finisher interface{ Finish() }

// Directory is one that the server writes.
type Directory struct {
	Path string
	// Files matches the names of what the server makes in it and below; nil if it leaves nothing there.
	Files *regexp.Regexp
	// Exclusive has it handed over even if it holds other files. Otherwise it may be such as /var/lib.
	Exclusive bool
}

// Config is all that the runtime has of a [plugin.Config].
type Config interface {
	plugin.Config
	// OnCommit runs f once every OnStart hook has succeeded, just before the first request.
	// Whatever changes state that the running configuration uses, or starts work in the
	// background, belongs here and not in OnStart: a reload that fails must change nothing.
	OnCommit(f func())
	// OnReopen runs f just before the logs are reopened.
	OnReopen(f func())
	// Memory is the gauge of the process's memory; nil if that is not watched, as in a simulation.
	Memory() *headroom.Gauge
	// Descriptors is the same for its open files.
	Descriptors() *descriptors.Gauge
	// Workers is the value of worker_processes.
	Workers() int
	// IncidentalPrefix returns the prefix and the main file's directory, if the prefix is merely the working directory
	// of a command that would find the same file from another. Otherwise both are "".
	IncidentalPrefix() (prefix, confDir string)
	// WritesDirectory says, while the configuration loads, that the server's user must be able to write a directory.
	// Root then makes it and hands it over, also in a reload.
	WritesDirectory(Directory)
	// OpenSecret opens again, at any time, a file that ReadSecret has been asked for.
	OpenSecret(path string) (*os.File, error)
	// FileCopy returns what [Block.CopyFile] has read, by the file's whole path.
	FileCopy(path string) (content []byte, found bool)
	// Version is edge's.
	Version() string
	// Listens returns, from OnStart on, the TCP addresses that take requests without the PROXY protocol.
	Listens() []netip.AddrPort
	// IsRedefined reports whether a directive such as map has taken a module's variable over.
	IsRedefined(variable string) bool
	// NameOf returns a variable's name, in lower case.
	NameOf(plugin.Var) string
	// Compose, from within Go, runs work on a request that no client sent, so that it can be
	// a Caller of upstreams and have variables. It is a subrequest in a server or location,
	// runs no phase, and starts with an empty header. Its Context is ctx.
	Compose(ctx context.Context, in plugin.Block, method string, target []byte, work func(plugin.Request))
}

// Block is all that the runtime has of a [plugin.Block].
type Block interface {
	plugin.Block
	// Traits is what modules have said about the block.
	Traits() *Traits
	// ID names a server, or a block in one, in the same way after a reload: by the server's first
	// name, the location's pattern, and a number if an earlier block has both. It is set when
	// parsing ends. Queued requests are stored with it, so its form must not change.
	ID() string
	// Statements returns those that are written in the block itself, and in no block inside it.
	Statements() []*plugin.Statement
	// HasNamed reports whether this block's server has the location "@name".
	HasNamed(name string) bool
	// CopyFile has root read a page under the block's root at load, in case the server's user may not.
	// See [Config.FileCopy].
	CopyFile(name string)
}

// Chain is all that the runtime has of a [plugin.Chain].
type Chain interface {
	plugin.Chain
	// CheckOrder adds a check that runs after the Access phase, and before Prepare.
	CheckOrder(*OrderCheck)
	// OnStopped tells f of each outcome that has a reason, before the fallback is offered it.
	OnStopped(f func(plugin.Request, plugin.Outcome))
	// AfterBuild runs f when every module has built the block, and its Traits are complete.
	AfterBuild(f func())
	// EndsEarly says that s answers every request of the block in the Rewrite phase.
	EndsEarly(s *plugin.Statement)
	// RedirectToSlash makes a location "/a/" answer "/a" with a redirect.
	RedirectToSlash()
}

// Regexp is all that the runtime has of a [plugin.Regexp].
type Regexp interface {
	plugin.Regexp
	// Test is Match as "if" and "rewrite" have it: a failure empties $1 to $9.
	Test(r plugin.Request, subject []byte) bool
	// NamedGroups returns the variables that a match assigns.
	NamedGroups() []plugin.Var
	// Groups returns what the match and each group would be, and assigns nothing; nil if there is no match.
	Groups(subject []byte) [][]byte
	// String returns the pattern as it was written.
	String() string
}
