// Package modules lists the built-in features.
package modules

import (
	"slices"

	"github.com/edge/edge/internal/modules/access"
	"github.com/edge/edge/internal/modules/accesslog"
	"github.com/edge/edge/internal/modules/admin"
	"github.com/edge/edge/internal/modules/authbasic"
	"github.com/edge/edge/internal/modules/authrequest"
	"github.com/edge/edge/internal/modules/charset"
	"github.com/edge/edge/internal/modules/conditional"
	"github.com/edge/edge/internal/modules/degrade"
	"github.com/edge/edge/internal/modules/echo"
	"github.com/edge/edge/internal/modules/fallback"
	"github.com/edge/edge/internal/modules/guards"
	"github.com/edge/edge/internal/modules/gzip"
	"github.com/edge/edge/internal/modules/headers"
	"github.com/edge/edge/internal/modules/limit"
	"github.com/edge/edge/internal/modules/limitconn"
	"github.com/edge/edge/internal/modules/limitrate"
	"github.com/edge/edge/internal/modules/limitreq"
	"github.com/edge/edge/internal/modules/loadmodule"
	"github.com/edge/edge/internal/modules/lua"
	"github.com/edge/edge/internal/modules/maps"
	"github.com/edge/edge/internal/modules/metrics"
	"github.com/edge/edge/internal/modules/mirror"
	"github.com/edge/edge/internal/modules/moreheaders"
	"github.com/edge/edge/internal/modules/priority"
	"github.com/edge/edge/internal/modules/proxy"
	"github.com/edge/edge/internal/modules/queues"
	"github.com/edge/edge/internal/modules/ranges"
	"github.com/edge/edge/internal/modules/realip"
	"github.com/edge/edge/internal/modules/referer"
	"github.com/edge/edge/internal/modules/resource"
	"github.com/edge/edge/internal/modules/rewrite"
	"github.com/edge/edge/internal/modules/static"
	"github.com/edge/edge/internal/modules/stores"
	"github.com/edge/edge/internal/modules/tuning"
	"github.com/edge/edge/internal/modules/upstreams"
	"github.com/edge/edge/internal/modules/waitingroom"
	"github.com/edge/edge/plugin"
)

// BuiltIn returns the modules of a program that has no plugins, and loads none.
func BuiltIn() []plugin.Module { return With(nil, nil) }

// With returns the modules with plugins among them, and with open for load_module.
func With(compiledIn []plugin.Module, open loadmodule.Opener) []plugin.Module {
	all := builtIn(loadmodule.New(open))
	return slices.Insert(all, slices.IndexFunc(all, func(m plugin.Module) bool { return m.Name == loadmodule.Name }), compiledIn...)
}

// builtIn lists the modules. Within each phase, their handlers run in this order.
func builtIn(plugins plugin.Module) []plugin.Module {
	return []plugin.Module{
		stores.Module,
		realip.Module,
		maps.Module,
		referer.Module,
		priority.Module,
		rewrite.Module,

		resource.Module,
		limitreq.Module,
		limitconn.Module,
		waitingroom.Module, // before a total takes its stock
		queues.Keys,
		limit.Module,

		access.Module,
		authbasic.Module,
		authrequest.Module,

		// These have filters, whose order matters. gzip_static must come before static.
		conditional.Module,
		moreheaders.Module,
		lua.Module,
		plugins,
		headers.Module,
		charset.Module,
		gzip.Module,
		ranges.Module,
		limitrate.Module,

		degrade.Module,
		upstreams.Module,
		guards.Module,
		proxy.Module,
		echo.Module,
		static.Module,
		mirror.Module,
		fallback.Module,
		queues.Module,

		admin.Module,
		metrics.Module,
		accesslog.Module,
		tuning.Module,
	}
}
