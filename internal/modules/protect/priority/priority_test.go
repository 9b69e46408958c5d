package priority_test

import (
	"testing"

	"github.com/edge/edge/internal/testkit/edgetest"
)

func TestCrawlersMatchAndShoppersDoNot(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Start(`crawler_agents price-?watch;`, `return 200 $edge_crawler;`)
		const android = "Mozilla/5.0 (Linux; Android 13; "
		for agent, want := range map[string]string{
			"Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)":          "Googlebot",
			android + "Nexus 5X) Chrome/120.0 Mobile Safari/537.36 (compatible; googlebot/2.1)": "Googlebot",
			"Mozilla/5.0 (compatible; Baiduspider-render/2.0)":                                  "Baiduspider",
			"Sogou web spider/4.0": "Sogou web spider",
			"Mozilla/5.0 (compatible; Yeti/1.1; +https://naver.me/spd)": "Yeti",
			"Mozilla/5.0 (KHTML, like Gecko); compatible; GPTBot/1.2":   "GPTBot",
			"facebookexternalhit/1.1":                                   "facebookexternalhit",
			"WhatsApp/2.23.20.0":                                        "WhatsApp",
			"Our PriceWatch/3":                                          "PriceWatch",

			android + "CUBOT X70) Chrome/120.0 Mobile Safari/537.36":                          "",
			android + "V2) Mobile Safari/537.36 baiduboxapp/13.40":                            "",
			android + "V2) SogouMobileBrowser/5.28 MicroMessenger/8.0":                        "",
			android + "V2) YaBrowser/23.9 YandexSearch/23.95 DuckDuckGo/5":                    "",
			android + "Yeti) Mobile [FB_IAB/FB4A;FBAV/440] [Pinterest/Android] WhatsApp/2.24": "",
			"okhttp/4.12.0": "", "curl/8.5.0": "", "": "",
		} {
			w.Get("/", "User-Agent: "+agent).Want(200, want)
		}
	})
}

func TestPriority(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Start("", `priority $arg_p;
			location / { return 200 $edge_priority; }
			location /pay { priority critical; try_files /none /; }`)
		w.Get("/").Want(200, "normal")
		w.Get("/?p=junk", "User-Agent: bingbot/2.0").Want(200, "crawler")
		w.Get("/?p=high", "User-Agent: bingbot/2.0").Want(200, "high")
		w.Get("/pay?p=low").Want(200, "critical")
	})
}

func TestAMapCanAssignThePriority(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Shop("81")
		w.Start("map $arg_p $edge_priority { default low; 1 critical; } switch off_day on;",
			"location / { degrade off_day; proxy_pass http://127.0.0.1:81; }")
		w.Get("/").Want(503)
		w.Get("/?p=1").Want(200)
	})
}
