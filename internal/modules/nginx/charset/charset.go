// Package charset names the character set of text responses. It converts nothing.
//
// It is one filter, which adds the name to Content-Type.
package charset

import (
	"net/http"

	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// Module is the charset directive.
var Module = plugin.Module{
	Name:       "charset",
	Directives: []plugin.Declaration{charset, charsetTypes},
	Build: func(b plugin.Block, chain plugin.Chain) error {
		name, s := charset.Find(b)
		if s == nil || s.Args[0] == "off" {
			return nil
		}
		types := httpmsg.TypeSet(charsetTypes.All(b))
		chain.Use(plugin.Filter, func(r plugin.Request) plugin.Outcome {
			response := r.Response()
			contentType := response.Header.Get("Content-Type")
			value := name.Eval(r)
			// A browser would take a redirect's charset for that of the page that it leads to.
			isRedirect := response.Status == http.StatusMovedPermanently || response.Status == http.StatusFound
			if types.Has(contentType) && len(value) > 0 && !isRedirect {
				response.Header.Set("Content-Type", httpmsg.WithCharset(r.Alloc(64), contentType, value))
			}
			return plugin.Next()
		})
		return nil
	},
}

var (
	charset = plugin.Text("charset", "NAME | off", "", "Adds that charset to a Content-Type that has none.").
		Within(plugin.AnyLevel | plugin.LocationIf)
	charsetTypes = httpmsg.TypesDirective("charset_types",
		"text/xml text/plain text/vnd.wap.wml application/javascript application/rss+xml",
		"The types, beside text/html, that get a charset.")
)
