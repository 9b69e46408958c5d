// Package fallback answers a request that was refused, or whose upstream failed, with the next best thing.
package fallback

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/modapi/simhook"
	"github.com/edge/edge/plugin"
)

// Module is fallback and the directives that say when it applies.
var Module = plugin.Module{
	Name:       "fallback",
	Directives: []plugin.Declaration{fallback, fallbackCrawlers, fallbackOn, fallbackAfter},
	Variables: []plugin.Variable{{
		Name: "edge_fallback", Help: "The fallback step that answered; empty if none did.",
		Get: func(r plugin.Request) []byte { return append(r.Alloc(16), answers.Get(r).step...) },
	}},
	Build: build,
}

var (
	fallback = chainDirective("fallback", "",
		"Answers with the first step that can, when the upstream fails or a policy asks for it.")
	fallbackCrawlers = chainDirective("fallback_crawlers", "stale empty=503",
		"The steps for crawlers. The default holds wherever fallback is set.")
	fallbackAfter = plugin.Setting("fallback_after", "TIME | off", "off", parseAfter,
		"Answers a GET or HEAD from the fallback once the upstream has taken that long. A call that can be cached runs on.")
)

func parseAfter(text string) (time.Duration, error) {
	if text == "off" {
		return 0, nil
	}
	timeout, err := plugin.ParseDuration(text)
	if err == nil && timeout == 0 {
		err = errors.New(`the time must be longer than 0, or "off"`)
	}
	return timeout, err
}

// triggers is the reasons that lead to the chain.
type triggers struct {
	reasons       []plugin.Reason // nil is the default
	nonIdempotent bool
}

var namedReasons = []plugin.Reason{
	plugin.ReasonLimit, plugin.ReasonResource, plugin.ReasonOverload, plugin.ReasonBreaker, plugin.ReasonSwitch,
	plugin.ReasonError, plugin.ReasonTimeout,
}

var fallbackOn = &plugin.Directive[triggers]{
	Spec: plugin.Spec{
		Name: "fallback_on", In: plugin.AnyLevel, Args: plugin.AtLeast(1),
		Syntax: "limit | resource | overload | breaker | switch | error | timeout | http_5NN | non_idempotent…",
		Help:   "The reasons that lead to the fallback; by default, all but limit and http_500.",
	},
	Parse: func(s *plugin.Statement) (t triggers, err error) {
		for _, arg := range s.Args {
			status, _ := strconv.Atoi(strings.TrimPrefix(arg, "http_"))
			switch reason := plugin.Reason(arg); {
			case arg == "non_idempotent":
				t.nonIdempotent = true
			case slices.Contains(namedReasons, reason), status/100 == 5 && reason == plugin.ReasonHTTP(status):
				t.reasons = append(t.reasons, reason)
			default:
				return t,
					fmt.Errorf("unknown reason %q, expected limit, resource, overload, breaker, switch, error, "+
						"timeout, http_5NN or non_idempotent", arg)
			}
		}
		return t, nil
	},
}

func (t triggers) include(o plugin.Outcome) bool {
	if t.reasons == nil {
		return o.Degrade || o.Reason != plugin.ReasonLimit && o.Reason != "http_500"
	}
	return o.Degrade || slices.Contains(t.reasons, o.Reason)
}

// chains is what shoppers and crawlers get.
type chains struct{ shoppers, crawlers *chain }

type rescuer struct {
	triggers
	ordinary, critical chains
	policy             *modapi.FallbackPolicy
}

func build(b plugin.Block, to plugin.Chain) error {
	// A critical request takes only what its own location says, and so does an operator's.
	own := b
	if b.Context()&(plugin.LocationIf|plugin.LimitExcept) != 0 {
		own = b.Parent()
	}
	ordinary := chainsFrom(b, 0)
	if modapi.IsExempt(b) {
		ordinary = chainsFrom(b, modapi.Depth(own))
	}
	after, stated := fallbackAfter.Find(b)
	if ordinary == (chains{}) {
		if after > 0 && stated.Block == b && b.Context() == plugin.Location {
			b.Config().Warnf(stated.Position, "fallback_after has no fallback to answer with in this location")
		}
		return nil
	}
	c := b.Config()
	policy := modapi.FallbackPolicyOf(b)
	*policy = modapi.FallbackPolicy{
		After: after, AfterIsOwn: !stated.Inherited(b), ForCrawlers: ordinary.crawlers != nil,
		Priority: c.FindVariable("edge_priority"), Crawler: c.FindVariable("edge_crawler"),
	}
	for i := 0; ordinary.shoppers != nil && i < len(ordinary.shoppers.steps); i++ {
		if step := ordinary.shoppers.steps[i]; step.isNamed() {
			policy.Named = append(policy.Named, step.name)
		}
	}
	to.Rescue((&rescuer{
		triggers: fallbackOn.Get(b), ordinary: ordinary, critical: chainsFrom(b, modapi.Depth(own)), policy: policy,
	}).rescue)
	return errors.Join(ordinary.shoppers.check(b), ordinary.crawlers.check(b))
}

// chainsFrom returns the chains that hold in b, leaving out those written further out than depth.
func chainsFrom(b plugin.Block, depth int) (found chains) {
	if shoppers, s := fallback.Find(b); s != nil && modapi.Depth(s.Block) >= depth {
		found.shoppers = shoppers
		if shoppers == nil {
			depth = modapi.Depth(s.Block) // "off" ends the crawlers' inheritance too
		}
	}
	if crawlers, s := fallbackCrawlers.Find(b); s.Block.Parent() != nil && modapi.Depth(s.Block) >= depth {
		found.crawlers = crawlers
	} else if found.shoppers != nil {
		found.crawlers = fallbackCrawlers.Get(b.Config().Main())
	}
	return found
}

// answer is the fallback's part in a request.
type answer struct {
	step       string // that is answering
	candidate  string // that is being tried
	outcome    plugin.Outcome
	forCrawler bool
	named      []string // the locations already gone to
}

var answers = plugin.NewLocal[answer]()

func (f *rescuer) rescue(r plugin.Request, o plugin.Outcome) bool {
	if !f.include(o) {
		return false
	}
	choice := f.ordinary
	if !f.policy.Inherits(r) {
		choice = f.critical
	}
	steps := choice.shoppers
	forCrawler := f.policy.IsCrawler(r)
	if forCrawler {
		steps = choice.crawlers
	}
	if steps == nil {
		return false
	}
	a := answers.Get(r)
	a.outcome = o
	a.forCrawler = forCrawler
	for _, step := range steps.steps {
		if step.isNamed() {
			if slices.Contains(a.named, step.name) || o.Sent && !modapi.IsRead(r) && !f.nonIdempotent {
				continue
			}
			a.named = append(a.named, step.name)
		}
		if s := simhook.Of(r.Block().Config()); s != nil {
			s.Note(r, steps.at, "fallback", []byte(step.name))
		}
		a.candidate = step.name
		if step.answer(r, commit) || r.HeaderSent() {
			return true
		}
	}
	return false
}

func commit(r plugin.Request) {
	a := answers.Get(r)
	if a.step == "" {
		r.AddFilter(mark)
	}
	a.step = a.candidate
}

// crawlersReturnAfter is the Retry-After for crawlers, when the outcome knows no better.
const crawlersReturnAfter = 2 * time.Minute

// mark runs after add_header and expires, so that they cannot make a fallback cacheable.
func mark(r plugin.Request) plugin.Outcome {
	a := answers.Get(r)
	response := r.Response()
	response.Header.Set("Edge-Fallback",
		append(append(append(r.Alloc(48), a.step...), "; reason="...), a.outcome.Reason...))
	response.Header.Set("Cache-Control", []byte("no-store"))
	response.Header.Del("Expires")
	if a.forCrawler && response.Status == http.StatusServiceUnavailable && a.outcome.RetryAfter == 0 &&
		response.Header.Get("Retry-After") == nil {
		response.Header.Add("Retry-After", strconv.AppendInt(r.Alloc(4), int64(crawlersReturnAfter/time.Second), 10))
	}
	return plugin.Next()
}
