package modapi

import (
	"net/http"
	"time"

	"github.com/edge/edge/plugin"
)

// FallbackPolicy is what holds in one block. The zero value is a block without a fallback.
type FallbackPolicy struct {
	After             time.Duration // fallback_after; 0 is off
	AfterIsOwn        bool          // it is not inherited, and so holds for critical requests and subrequests too
	ForCrawlers       bool          // there is a chain for crawlers
	Named             []string      // the steps of the shoppers' chain that are locations
	Priority, Crawler plugin.Var
}

type fallbackPolicyKey struct{ block plugin.Block }

// FallbackPolicyOf returns the terms of b. They are complete once all modules have built it.
func FallbackPolicyOf(b plugin.Block) *FallbackPolicy {
	return b.Config().Shared(fallbackPolicyKey{b}, func() any { return new(FallbackPolicy) }).(*FallbackPolicy)
}

// Inherits reports whether r gets the fallbacks of outer blocks.
// For a subrequest, an inherited page with status 200 would read as consent to auth_request.
func (t *FallbackPolicy) Inherits(r plugin.Request) bool {
	return !r.IsSubrequest() && string(t.Priority.Get(r)) != "critical"
}

// IsCrawler reports whether r takes the crawlers' chain.
func (t *FallbackPolicy) IsCrawler(r plugin.Request) bool {
	return len(t.Crawler.Get(r)) > 0 || string(t.Priority.Get(r)) == "crawler"
}

// Timeout is how long r waits before it is offered to the chain; 0 is to the end.
func (t *FallbackPolicy) Timeout(r plugin.Request) time.Duration {
	if t.After == 0 || !IsRead(r) || !t.AfterIsOwn && !t.Inherits(r) {
		return 0
	}
	return t.After
}

// IsRead reports whether the client sent a GET or a HEAD.
func IsRead(r plugin.Request) bool {
	return r.SentMethod() == http.MethodGet || r.SentMethod() == http.MethodHead
}
