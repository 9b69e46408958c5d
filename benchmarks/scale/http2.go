package main

import (
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"

	"golang.org/x/sync/errgroup"
)

const (
	browserCount = 5000
	// warmUpCount come first, since the code and the pools that they touch are no cost of a connection.
	warmUpCount = 200
)

// certificate returns one for 127.0.0.1 with its key, and a pool that trusts it.
func certificate() (text string, roots *x509.CertPool, err error) {
	model := httptest.NewTLSServer(nil)
	defer model.Close()
	roots = x509.NewCertPool()
	roots.AddCert(model.Certificate())
	key, err := x509.MarshalPKCS8PrivateKey(model.TLS.Certificates[0].PrivateKey)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: model.Certificate().Raw})) +
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})), roots, err
}

// browse loads a page and its resources at once, and sends a form.
func browse(client *http.Transport, origin string, shopper int) error {
	send := func(method, path, body string) error {
		request, err := http.NewRequest(method, origin+path, strings.NewReader(body))
		if err != nil {
			return err
		}
		request.Header.Set("User-Agent", "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 Chrome/140.0")
		request.Header.Set("Accept", "text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,*/*;q=0.8")
		request.Header.Set("Accept-Language", "en-US,en;q=0.9")
		request.Header.Set("Sec-Ch-Ua", `"Chromium";v="140", "Google Chrome";v="140", "Not-A.Brand";v="99"`)
		request.Header.Set("Sec-Ch-Ua-Platform", `"Windows"`)
		request.Header.Set("Sec-Fetch-Site", "same-origin")
		request.Header.Set("Referer", origin+"/category/winter-jackets?page=2")
		request.Header.Set("Cookie", fmt.Sprintf("_ga=GA1.1.%09d; session=%064[1]x; cart=%016[1]x", shopper))
		for _, name := range []string{"Traceparent", "Tracestate", "Sentry-Trace", "X-Request-Id"} {
			request.Header.Set(name, rand.Text()) // these fill the HPACK table
		}
		response, err := client.RoundTrip(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		_, err = io.Copy(io.Discard, response.Body)
		return cmp.Or(err, unless(response.StatusCode == http.StatusOK && response.ProtoMajor == 2, "200 over HTTP/2"))
	}
	if err := send(http.MethodGet, "/page", ""); err != nil {
		return err
	}
	var resources errgroup.Group
	for i := range 12 {
		resources.Go(func() error { return send(http.MethodGet, fmt.Sprintf("/image?product=%d", i), "") })
	}
	return cmp.Or(resources.Wait(), send(http.MethodPost, "/form", strings.Repeat("a", 20_000)))
}

func (b *bench) idleBrowsers() (string, error) {
	text, roots, err := certificate()
	if err != nil {
		return "", err
	}
	s, err := b.startOn(map[string]string{
		"shop.pem": text, "html/page": strings.Repeat("a", 100_000), "html/image": strings.Repeat("a", 10_000),
		"nginx.conf": `error_log error.log notice; http { access_log off; keepalive_timeout 10m; server {
			listen 127.0.0.1:@PORT@ ssl; http2 on; ssl_certificate shop.pem; ssl_certificate_key shop.pem; root html;
			location /form { client_body_buffer_size 32k; echo_read_request_body; echo done; } } }`,
	})
	if err != nil {
		return "", err
	}
	defer s.Stop()
	var before usage
	for shopper := -warmUpCount; err == nil && shopper < browserCount; shopper++ {
		client := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}
		defer client.CloseIdleConnections()
		err = browse(client, fmt.Sprintf("https://127.0.0.1:%d", s.Port), shopper)
		if shopper == -1 && err == nil {
			before, err = s.usage()
		}
	}
	after, usageErr := s.usage()
	each := (after.peak - before.memory) * 1000 / browserCount
	return fmt.Sprintf("%.1f KB each", each),
		cmp.Or(err, usageErr, unless(after.openFiles >= browserCount, "all still open"),
			unless(each < 20, "under 20 KB"))
}
