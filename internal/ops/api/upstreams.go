package api

import (
	"github.com/edge/edge/internal/modapi/registry"
	"github.com/edge/edge/internal/ops/stats"
)

// Upstreams is a list of upstreams.
type Upstreams struct {
	Upstreams []Upstream `json:"upstreams"`
	Caveats
}

// Upstream is an upstream as the node that answers sees it.
type Upstream struct {
	Name string `json:"name"`
	registry.UpstreamStatus
	Order  *OverrideValue `json:"order,omitempty" jsonschema:"What forces its breaker."`
	Recent stats.Recent   `json:"recent" jsonschema:"The last ten seconds."`
}

// SetBreaker forces a breaker.
type SetBreaker struct {
	State string `json:"state" jsonschema:"open, closed or auto."`
	Terms
}
