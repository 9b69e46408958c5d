// Package storage declares where other modules keep their state.
//
// It only lists the directives state_path and store, which belong to storage/statedb and storage/redis.
package storage

import (
	"github.com/edge/edge/internal/storage/redis"
	"github.com/edge/edge/internal/storage/statedb"
	"github.com/edge/edge/plugin"
)

// Module is state_path and store.
var Module = plugin.Module{
	Name:       "stores",
	Directives: []plugin.Declaration{statedb.Directive, redis.Directive},
	Setup:      statedb.Setup,
}
