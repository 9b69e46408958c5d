// Package stores declares where other modules keep their state.
package stores

import (
	"github.com/edge/edge/internal/redis"
	"github.com/edge/edge/internal/store"
	"github.com/edge/edge/plugin"
)

// Module is state_path and store.
var Module = plugin.Module{
	Name:       "stores",
	Directives: []plugin.Declaration{store.Directive, redis.Directive},
	Setup:      store.Setup,
}
