package api

import (
	"github.com/edge/edge/internal/control"
	"github.com/edge/edge/internal/watch"
)

// Upstreams is a list of upstreams.
type Upstreams struct {
	Upstreams []Upstream `json:"upstreams"`
	Caveats
}

// Upstream is an upstream as the node that answers sees it.
type Upstream struct {
	Name string `json:"name"`
	control.UpstreamStatus
	Order  *OverrideValue `json:"order,omitempty" jsonschema:"What forces its breaker."`
	Recent watch.Recent   `json:"recent" jsonschema:"The last ten seconds."`
}

// SetBreaker forces a breaker.
type SetBreaker struct {
	State string `json:"state" jsonschema:"open, closed or auto."`
	Terms
}
