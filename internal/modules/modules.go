// Package modules lists the built-in features.
package modules

import (
	"github.com/edge/edge/internal/modules/accesslog"
	"github.com/edge/edge/internal/modules/conditional"
	"github.com/edge/edge/internal/modules/fallback"
	"github.com/edge/edge/internal/modules/headers"
	"github.com/edge/edge/internal/modules/limit"
	"github.com/edge/edge/internal/modules/limitreq"
	"github.com/edge/edge/internal/modules/lua"
	"github.com/edge/edge/internal/modules/maps"
	"github.com/edge/edge/internal/modules/priority"
	"github.com/edge/edge/internal/modules/proxy"
	"github.com/edge/edge/internal/modules/ranges"
	"github.com/edge/edge/internal/modules/rewrite"
	"github.com/edge/edge/internal/modules/static"
	"github.com/edge/edge/internal/modules/tuning"
	"github.com/edge/edge/internal/modules/upstreams"
	"github.com/edge/edge/plugin"
)

// BuiltIn returns the modules. Within each phase, their handlers run in this order.
func BuiltIn() []plugin.Module {
	return []plugin.Module{
		maps.Module,
		priority.Module,
		rewrite.Module,

		limitreq.Module,
		limit.Module,
		lua.Module,

		upstreams.Module,
		proxy.Module,
		static.Module,
		fallback.Module,

		conditional.Module,
		headers.Module,
		ranges.Module,

		accesslog.Module,
		tuning.Module,
	}
}
