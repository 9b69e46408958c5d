package main

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"os"
	"strings"
)

// debian serves the stock configuration. Only the port, and the paths that it writes to, are changed.
func (b *bench) debian() (string, error) {
	main, mainErr := os.ReadFile("/etc/nginx/nginx.conf")
	site, siteErr := os.ReadFile("/etc/nginx/sites-enabled/default")
	page, err := os.ReadFile("/var/www/html/index.nginx-debian.html")
	err = cmp.Or(mainErr, siteErr, err)
	if err != nil {
		return "", err
	}
	moved := strings.NewReplacer(
		"/run/", "", "/var/log/nginx/", "", "/etc/nginx/sites-enabled/", "sites/",
		"listen 80 ", "listen 127.0.0.1:@PORT@ ", "listen [::]:80 ", "listen [::1]:@PORT@ ",
	)
	s, err := b.startOn(map[string]string{
		"nginx.conf": moved.Replace(string(main)), "sites/default": moved.Replace(string(site)),
	})
	if err != nil {
		return "", err
	}
	defer s.Stop()
	var got bytes.Buffer
	n, err := fetch(http.MethodGet, s.url("/"), nil, &got)
	return fmt.Sprintf("-t, and a page of %d bytes", n),
		cmp.Or(b.test(s).Run(), err, unless(bytes.Equal(got.Bytes(), page), "the default page"))
}
