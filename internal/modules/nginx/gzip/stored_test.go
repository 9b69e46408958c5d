package gzip_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/andybalholm/brotli"

	"github.com/edge/edge/internal/testkit/edgetest"
)

func decoded(w *edgetest.World, target, coding string, header ...string) string {
	reply := w.Get(target, append(header, "Accept-Encoding: "+coding)...).Want(200).With("Content-Encoding", coding)
	if coding == "gzip" {
		return reply.Body // the client has decoded it
	}
	text, err := io.ReadAll(brotli.NewReader(strings.NewReader(reply.Body)))
	w.Must(err)
	return string(text)
}

func TestACompressedCopyIsOnlyEverThatOfThePage(t *testing.T) {
	for _, repeats := range []int{10, 20_000, 300_000} { // in memory, on disk, and too long for a copy
		edgetest.Run(t, func(w *edgetest.World) {
			pageOf := func(path string, edition int) string {
				return strings.Repeat("<p>NAME</p>", repeats) + fmt.Sprint(path, edition)
			}
			edition := 1
			w.Origin("9000", func(out http.ResponseWriter, in *http.Request) {
				out.Header().Set("Content-Type", "text/html")
				out.Header().Set("Cache-Control", "max-age=60")
				_, _ = io.WriteString(out, pageOf(in.URL.Path, edition))
			})
			w.Start("proxy_cache_path cache keys_zone=pages:1m;", `gzip on; brotli on; brotli_comp_level 1; proxy_cache pages;
				location / { proxy_pass http://127.0.0.1:9000; }
				location /named/ { proxy_pass http://127.0.0.1:9000/; sub_filter NAME $http_x_name; }`)
			for ; edition <= 2; edition++ {
				for _, coding := range []string{"gzip", "gzip", "br", "gzip", "br"} {
					for _, path := range []string{"/a", "/b"} {
						if decoded(w, path, coding) != pageOf(path, edition) {
							t.Fatalf("%d repeats: edition %d of %s is wrong in %s", repeats, edition, path, coding)
						}
					}
				}
				for _, name := range []string{"Ann", "Bob"} {
					want := strings.Replace(pageOf("/a", edition), "NAME", name, 1)
					if decoded(w, "/named/a", "gzip", "X-Name: "+name) != want {
						t.Fatalf("%d repeats: %s got another page", repeats, name)
					}
				}
				time.Sleep(2 * time.Minute)
			}
		})
	}
}
