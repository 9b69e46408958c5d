package fallback_test

import (
	"testing"

	"github.com/edge/edge/internal/testkit/edgetest"
)

const browser = "Accept: text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"

func TestABusyPageIs200OnlyForABrowsersPage(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		shop(w, "", `fallback file=/busy.html; location / { try_files $uri /index.php; }
			location = /index.php { proxy_pass http://127.0.0.1:1; }`)
		for _, c := range []struct {
			status int
			target string
			header []string
		}{
			{200, "/", []string{browser}},
			{200, "/item/1.5?from=a.css", []string{browser, "Sec-Fetch-Dest: document"}},
			{200, "/item.html", []string{browser, "Sec-Fetch-Dest: empty", "Sec-Fetch-Mode: navigate"}},
			{200, "/", []string{browser, "User-Agent: Mozilla/5.0 (Linux; Android 13; CUBOT_X70)"}},
			{200, "/", []string{browser, "X-Requested-With: com.tencent.mm"}},
			{503, "/", nil},
			{503, "/", []string{"Accept: */*"}},
			{503, "/", []string{"Accept: text/html;q=0, */*"}},
			{503, "/", []string{"Accept: application/json, text/html"}},
			{503, "/", []string{browser, "Sec-Fetch-Dest: empty", "Sec-Fetch-Mode: cors"}},
			{503, "/", []string{browser, "X-Requested-With: XMLHttpRequest"}},
			{503, "/", []string{browser, "Range: bytes=1-"}},
			{503, "/robots.txt", []string{browser}},
			{503, "/sitemap.XML?page=2", []string{browser}},
			{503, "/", []string{browser, "User-Agent: new-spider"}},
		} {
			if got := w.Get(c.target, c.header...); got.Status != c.status || got.Body != "busy" {
				t.Errorf("%+v: got %d %q", c, got.Status, got.Body)
			}
		}
		w.Get("/", browser, "User-Agent: UnknownBot/1.0").Want(503).With("Retry-After", "120")
	})
}

func TestWhichFallbacksAreBusyPages(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Write("html/copies/own.html", "copy")
		shop(w, "", `
			location /text { fallback text=busy type=text/html; proxy_pass http://127.0.0.1:1; }
			location /json { fallback "text={}" type=application/json; proxy_pass http://127.0.0.1:1; }
			location /told { fallback file=/busy.html status=200; proxy_pass http://127.0.0.1:1; }
			location /own  { fallback file=/copies$uri.html; proxy_pass http://127.0.0.1:1; }`)
		w.Get("/text").Want(503, "busy")
		w.Get("/json").Want(200, "{}")
		w.Get("/told").Want(200, "busy")
		w.Get("/own").Want(200, "copy")
	})
}

func TestOnlyAFileNamedAfterThePageIsItsOwnCopy(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		for _, name := range []string{
			"en/busy.html", "de/index.html", "items/42.html", "dir/a/index.html", "index.html",
		} {
			w.Write("html/"+name, "file")
		}
		shop(w, "map $uri $language { ~^/(de)/ $1; }", `
			location ~ ^/(en)/ { fallback file=/$1/busy.html; proxy_pass http://127.0.0.1:1; }
			location /de/ { fallback file=/$language/index.html; proxy_pass http://127.0.0.1:1; }
			location ~ ^/item/(\d+) { fallback file=/items/$1.html; proxy_pass http://127.0.0.1:1; }
			location /old { rewrite ^ /item/42; }
			location / { fallback file=$uri/index.html; proxy_pass http://127.0.0.1:1; }`)
		for target, status := range map[string]int{
			"/en/site.css": 503, "/en/": 503, "/en/busy.css": 503, "/de/robots.txt": 503, "/item/42/photo.png": 503,
			"/item/42": 200, "/item/%342?a=b": 200, "/old": 200, "/dir/a/": 200, "/": 200,
		} {
			if got := w.Get(target, "User-Agent: FooBot"); got.Status != status || got.Body != "file" {
				t.Errorf("%s: got %d %q", target, got.Status, got.Body)
			}
		}
		w.Get("/en/item", browser).Want(200, "file")
	})
}

func TestACrawlersNameOpensNoWayForAWrite(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		shop(w, "", `location / { fallback_crawlers @spare; proxy_pass http://127.0.0.1:1; }
			location @spare { proxy_pass http://shop; }`)
		named := []string{"User-Agent: Googlebot"}
		w.Get("/", named...).Want(200, "origin")
		w.Do(edgetest.Request{Line: "POST /", Header: named, Body: "order"}).Want(502)
	})
}
