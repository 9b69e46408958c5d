// Package modules lists the built-in features.
//
// Each is a [plugin.Module] in a package of its own, under nginx (nginx's directives), openresty (OpenResty's),
// protect (edge's own, for overload) or ops (for operators). The list fixes the order of their handlers
// within a phase.
package modules

import (
	"slices"

	"github.com/edge/edge/internal/limits/fields"
	"github.com/edge/edge/internal/modules/nginx/access"
	"github.com/edge/edge/internal/modules/nginx/accesslog"
	"github.com/edge/edge/internal/modules/nginx/addition"
	"github.com/edge/edge/internal/modules/nginx/authbasic"
	"github.com/edge/edge/internal/modules/nginx/authrequest"
	"github.com/edge/edge/internal/modules/nginx/brotli"
	"github.com/edge/edge/internal/modules/nginx/charset"
	"github.com/edge/edge/internal/modules/nginx/compat"
	"github.com/edge/edge/internal/modules/nginx/conditional"
	"github.com/edge/edge/internal/modules/nginx/gunzip"
	"github.com/edge/edge/internal/modules/nginx/gzip"
	"github.com/edge/edge/internal/modules/nginx/headers"
	"github.com/edge/edge/internal/modules/nginx/limitconn"
	"github.com/edge/edge/internal/modules/nginx/limitrate"
	"github.com/edge/edge/internal/modules/nginx/limitreq"
	"github.com/edge/edge/internal/modules/nginx/loadmodule"
	"github.com/edge/edge/internal/modules/nginx/maps"
	"github.com/edge/edge/internal/modules/nginx/mirror"
	"github.com/edge/edge/internal/modules/nginx/proxy"
	"github.com/edge/edge/internal/modules/nginx/ranges"
	"github.com/edge/edge/internal/modules/nginx/realip"
	"github.com/edge/edge/internal/modules/nginx/referer"
	"github.com/edge/edge/internal/modules/nginx/rewrite"
	"github.com/edge/edge/internal/modules/nginx/securelink"
	"github.com/edge/edge/internal/modules/nginx/slice"
	"github.com/edge/edge/internal/modules/nginx/ssi"
	"github.com/edge/edge/internal/modules/nginx/static"
	"github.com/edge/edge/internal/modules/nginx/subfilter"
	"github.com/edge/edge/internal/modules/nginx/upstream"
	"github.com/edge/edge/internal/modules/nginx/userid"
	"github.com/edge/edge/internal/modules/openresty/echo"
	"github.com/edge/edge/internal/modules/openresty/lua"
	"github.com/edge/edge/internal/modules/openresty/moreheaders"
	"github.com/edge/edge/internal/modules/openresty/setmisc"
	"github.com/edge/edge/internal/modules/ops/admin"
	"github.com/edge/edge/internal/modules/ops/metrics"
	"github.com/edge/edge/internal/modules/ops/storage"
	"github.com/edge/edge/internal/modules/protect/degrade"
	"github.com/edge/edge/internal/modules/protect/fallback"
	"github.com/edge/edge/internal/modules/protect/guards"
	"github.com/edge/edge/internal/modules/protect/limit"
	"github.com/edge/edge/internal/modules/protect/loadshed"
	"github.com/edge/edge/internal/modules/protect/priority"
	"github.com/edge/edge/internal/modules/protect/queue"
	"github.com/edge/edge/internal/modules/protect/waitingroom"
	"github.com/edge/edge/plugin"
)

// With returns the modules with plugins among them, and with open for load_module.
func With(compiledIn []plugin.Module, open loadmodule.Opener) []plugin.Module {
	all := builtIn(loadmodule.New(open))
	return slices.Insert(all, slices.IndexFunc(all, func(m plugin.Module) bool { return m.Name == loadmodule.Name }),
		compiledIn...)
}

// builtIn lists the modules. Within each phase, their handlers run in this order.
func builtIn(plugins plugin.Module) []plugin.Module {
	return []plugin.Module{
		storage.Module,
		realip.Module,
		maps.Module,
		referer.Module,
		securelink.Module,
		fields.Module,
		priority.Module,
		lua.ServerRewrite,
		rewrite.Module,
		setmisc.Module,

		loadshed.Module,
		limitreq.Module,
		limitconn.Module,
		waitingroom.Module,

		limit.Module,

		access.Module,
		authbasic.Module,
		authrequest.Module,

		// These have filters, whose order matters. brotli_static and gzip_static must come before static.
		slice.Module,
		conditional.Module,
		moreheaders.Module,
		lua.Module,
		plugins,
		headers.Module,
		userid.Module,
		gunzip.Module,
		subfilter.Module,
		charset.Module,
		ssi.Module,
		addition.Module,
		brotli.Module,
		gzip.Module,
		ranges.Module,
		limitrate.Module,

		degrade.Module,
		upstream.Module,
		guards.Module,
		proxy.Module,
		proxy.FastCGI,
		proxy.UWSGI,
		echo.Module,
		static.Module,
		mirror.Module,
		fallback.Module,
		queue.Module,

		admin.Module,
		metrics.Module,
		accesslog.Module,
		compat.Module,
	}
}
