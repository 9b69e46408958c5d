package modapi

import (
	"net/http"
	"time"

	"github.com/edge/edge/internal/base/priority"
	"github.com/edge/edge/plugin"
)

// Record is what has happened to one request, across its internal redirects. A subrequest has its
// own. The comment on each field names who writes it; anyone may read it.
type Record struct {
	// Priority holds in place of the priority directive if HasPriority is set: a script has assigned
	// it, or the request has been critical once. Read it with [PriorityOf]. (priority)
	Priority    priority.Level
	HasPriority bool
	// crawler is the result of [CrawlerOf], once crawlerKnown is set.
	crawler      string
	crawlerKnown bool

	// Stopped is the last outcome that had a reason: $edge_reason and $edge_rule. (runtime)
	Stopped plugin.Outcome
	// Degraded is what a switch has decided. (degrade)
	Degraded Degradation
	// Fallback is the step that is answering, or empty: $edge_fallback. (fallback)
	Fallback string

	// HandlerStatus is the status with which a script, a file or a wrapped handler failed or
	// redirected, whatever error_page or a fallback then made of it; else 0. (runtime)
	HandlerStatus int
	// ErrorPage says that error_page has replaced the request with a page about its failure, and has
	// not merely sent it another way. (runtime)
	ErrorPage bool

	// Proxied says that proxy_pass or enqueue has taken the request, so that nothing has acted on it
	// but what Attempts shows. (proxy)
	Proxied bool
	// Cache is the cache's part in the latest proxy_pass: $upstream_cache_status. (proxy)
	Cache CacheStatus
	// Attempts lists the attempts of every call to an upstream: $upstream_status and its kin. (upstream)
	Attempts []Attempt
	// CallPending says that a call is under way in the background, and is not in Attempts. It stays
	// set if fallback_after answers without it. (proxy)
	CallPending bool

	// Enqueued says that a queue has stored the request, or may have. (queue)
	Enqueued bool
	// Repeated says that a queue already had a request with the same Idempotency-Key. (queue)
	Repeated bool
}

// RecordOf returns the record of a request.
func RecordOf(r plugin.Request) *Record { return RequestOf(r).Record() }

// InFallback reports whether a step of the fallback chain is answering.
func (rec *Record) InFallback() bool { return rec.Fallback != "" }

// Attempt is one try of a call, on one server. A time is negative if that point was not reached.
type Attempt struct {
	Address string
	First   bool // of its call; the others are retries
	ForPage bool // it was made while Record.ErrorPage was set
	// Status is the server's, or 502 or 504 if the attempt failed. It is 0 if edge gave the attempt up.
	Status                  int
	Connect, Header, Finish time.Duration
	Sent, Received, Length  int64 // bytes
}

// CacheStatus is what the cache did for a request, in the words of $upstream_cache_status.
type CacheStatus string

// The statuses. With CacheMiss, CacheBypass and CacheExpired the request goes on to the upstream.
const (
	CacheNotAsked    CacheStatus = ""
	CacheMiss        CacheStatus = "MISS"
	CacheBypass      CacheStatus = "BYPASS"
	CacheExpired     CacheStatus = "EXPIRED"
	CacheStale       CacheStatus = "STALE"
	CacheUpdating    CacheStatus = "UPDATING" // stale, while another request fetches the page
	CacheRevalidated CacheStatus = "REVALIDATED"
	CacheHit         CacheStatus = "HIT"
)

// IsRead reports whether the client sent a GET or a HEAD.
func IsRead(r plugin.Request) bool {
	return r.SentMethod() == http.MethodGet || r.SentMethod() == http.MethodHead
}
