// Command nethttp puts the limits, policy, breaker and fallback of edge.conf in front of a net/http handler.
package main

import (
	"flag"
	"fmt"
	"log"
	"net/http"

	"github.com/edge/edge"
)

func main() {
	address := flag.String("listen", "127.0.0.1:8080", "the `address` to serve on")
	flag.Parse()

	shop := http.NewServeMux()
	shop.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { fmt.Fprintf(w, "This is %q.\n", r.URL.Path) })
	shop.HandleFunc("/reviews", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "the database is down", http.StatusServiceUnavailable)
	})

	gateway, err := edge.NewMiddleware(edge.Options{File: "edge.conf"})
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(http.ListenAndServe(*address, gateway.Wrap(shop)))
}
