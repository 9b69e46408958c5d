package compat

import (
	"errors"
	"slices"
	"strings"

	"github.com/edge/edge/plugin"
)

const anywhere = ^plugin.Context(0)

func refuse(advice, names string) (all []plugin.Declaration) {
	for name := range strings.FieldsSeq(names) {
		all = append(all, &plugin.Directive[struct{}]{Spec: plugin.Spec{Name: name, In: anywhere, Refusal: advice}})
	}
	return all
}

// onlyOff declares features that edge lacks, and that configurations often turn off.
func onlyOff(advice, names string) []plugin.Declaration {
	off := argument{"off", plugin.Between(1, 2), func(args []string) error {
		if !slices.Equal(args, []string{"off"}) {
			return errors.New("only off is supported: " + advice)
		}
		return nil
	}}
	return noEffect(plugin.AnyLevel|plugin.LocationIf, off, "Only off is accepted.", names)
}

func byLua(phases ...string) (names string) {
	for _, phase := range phases {
		names += phase + "_by_lua_block " + phase + "_by_lua_file "
	}
	return names
}

const keepNginx = "keep nginx behind edge for this, and proxy_pass to it"

var refused = slices.Concat(
	onlyOff(keepNginx, "dav_methods random_index"),
	onlyOff("edge asks no OCSP responder, so use ssl_crl", "ssl_ocsp"),
	onlyOff("edge sends real redirects", "msie_refresh"),
	refuse(keepNginx,
		"dav_* create_full_put_path min_delete_depth image_filter image_filter_* xslt_* xml_entities mp4 mp4_* flv"),
	refuse("use ssl_certificate_by_lua, or server blocks, which are chosen by SNI", byLua("ssl_client_hello")),
	refuse("share sessions between nodes with ssl_session_ticket_key", byLua("ssl_session_fetch", "ssl_session_store")),
	refuse("ngx.run_worker_thread is not there; use a timer", "lua_worker_thread_vm_pool_size"),
	refuse("read the error log's file", "lua_capture_error_log"),
	refuse("write it in Lua", "perl perl_* js_* post_action"),
	refuse("use a geo block, or a header from your CDN", "geoip_* geoip2"),
	refuse("remove it; with brotli or gzip on, clients take those", "zstd zstd_*"),
	refuse("edge has no HTTP/3; remove it, and clients will use HTTP/2", "http3 http3_* quic_*"),
	refuse("TLS is Go's, not OpenSSL's, so remove it", "ssl_engine"),
	refuse("match $http_user_agent with a map", "ancient_browser ancient_browser_* modern_browser modern_browser_*"),
	refuse("edge serves HTTP only, so keep nginx for this block", "stream mail"),
	refuse("keep nginx behind edge for this protocol, and proxy_pass to it",
		"scgi_* grpc_* memcached_*"),
)
