package lua

import (
	"context"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/script"
	"github.com/edge/edge/plugin"
)

var (
	serverRewrite = newHook(script.ServerRewrite, plugin.HTTP|plugin.Server, plugin.Nearest,
		"before the server's rewrite directives, and so before a location is chosen")
	sslCertificate = newHook(script.SSLCertificate, plugin.HTTP|plugin.Server, plugin.Nearest,
		"in each TLS handshake, to choose the certificate")
)

// ServerRewrite is server_rewrite_by_lua. It is a module apart, since it runs before the rewrite module.
var ServerRewrite = plugin.Module{
	Name: "server_rewrite_by_lua", Directives: serverRewrite.declarations(),
	Build: func(b plugin.Block, chain plugin.Chain) error {
		if code := serverRewrite.find(b); code != nil && b.Context() == plugin.Server {
			chain.Use(plugin.Rewrite, code.handler(script.ServerRewrite, settingsOf(b)))
		}
		return nil
	},
}

func setCertificateSelector(b plugin.Block) {
	code := sslCertificate.find(b)
	if code == nil || b.Context() != plugin.Server {
		return
	}
	c := b.Config()
	c.OnStart(func() error {
		_, err := code.atStart()
		return err
	})
	settings := settingsOf(b)
	*modapi.CertificateSelectors.Get(c, b) = func(ctx context.Context, h *modapi.Handshake) bool {
		return code.engine.SelectCertificate(ctx, code.program, settings, h)
	}
}
