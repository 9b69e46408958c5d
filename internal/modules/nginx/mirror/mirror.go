// Package mirror sends copies of requests elsewhere, and ignores the answers.
//
// A copier sends them as subrequests in the background, as long as it gets permits.
package mirror

import (
	"errors"
	"slices"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/plugin"
)

// Module is nginx's mirror module.
var Module = plugin.Module{
	Name:       "mirror",
	Directives: []plugin.Declaration{mirror, requestBody},
	Build: func(b plugin.Block, chain plugin.Chain) error {
		uris := mirror.All(b)
		s := b.Uses(&mirror.Spec)
		if slices.Contains(uris, "off") && len(uris) > 1 {
			return s[1].Place(errors.New(`"off" cannot go with another mirror`))
		}
		if uris != nil && uris[0] != "off" {
			c := &copier{
				uris: uris, withBody: requestBody.Get(b), permits: permitsOf(b.Config()), paces: make([]pace, len(uris)),
			}
			chain.Use(plugin.Prepare, c.send)
		}
		return nil
	},
}

var mirror = &plugin.Directive[string]{
	Spec: plugin.Spec{
		Name: "mirror", In: plugin.AnyLevel, Args: plugin.Exactly(1), Repeat: true, Syntax: "URI | off",
		Help: "Also sends each request to that location, unless too many copies are under way. " +
			"Over HTTP/1, the connection's next request waits for the copy to end, " +
			"so keep-alive ends while copies take over a second.",
	},
	Parse: func(s *plugin.Statement) (string, error) { return s.Args[0], nil },
}

var requestBody = plugin.Flag("mirror_request_body", "on", "Reads the body first, and gives it to the copies too.")

type copier struct {
	uris     []string
	withBody bool
	permits  *permits
	paces    []pace // one for each URI
}

func (c *copier) send(r plugin.Request) plugin.Outcome {
	if r.IsSubrequest() {
		return plugin.Next()
	}
	if c.withBody {
		if o := r.ReadBody(); !o.IsNext() {
			return o
		}
	}
	clock := r.Block().Config().Clock()
	for i, uri := range c.uris {
		to := route{modapi.RequestOf(r).Connection(), uri}
		if !c.permits.take(r, to) {
			c.permits.Drop(r, "a request was not mirrored, since too many copies are under way or files are short")
			continue
		}
		began := clock.Now()
		if c.paces[i].begin(began) {
			modapi.RequestOf(r).EndKeepAlive() // or the client's next request, perhaps its order, would wait too
		}
		r.Subrequest(plugin.Subrequest{
			URI: []byte(uri), Args: r.Args(), Method: r.Method(), WithBody: c.withBody, Background: true,
			After: func(plugin.Request) {
				c.paces[i].end(began, clock.Now())
				c.permits.release(to)
			},
		})
	}
	return plugin.Next()
}
