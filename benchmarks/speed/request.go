package main

import (
	"bufio"
	"compress/gzip"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// browserFields are those that Chrome sends when a shopper follows a link. Each key is another shopper.
func browserFields(key int) []string {
	version := strconv.Itoa(120 + key%20)
	return []string{
		`sec-ch-ua: "Chromium";v="` + version + `", "Google Chrome";v="` + version + `", "Not-A.Brand";v="99"`,
		"sec-ch-ua-mobile: ?0",
		`sec-ch-ua-platform: "Windows"`,
		"Upgrade-Insecure-Requests: 1",
		"User-Agent: Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/" +
			version + ".0.0.0 Safari/537.36",
		"Accept: text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,image/apng,*/*;q=0.8",
		"Sec-Fetch-Site: same-origin",
		"Sec-Fetch-Mode: navigate",
		"Sec-Fetch-User: ?1",
		"Sec-Fetch-Dest: document",
		"Referer: https://shop.example/category/winter-jackets?page=2",
		"Accept-Encoding: gzip, deflate, br, zstd",
		"Accept-Language: en-US,en;q=0.9",
		fmt.Sprintf("Cookie: _ga=GA1.1.%09d.1700000000; _fbp=fb.1.1700000000000.%010d; currency=EUR; "+
			"consent=necessary%%2Cstatistics%%2Cmarketing; session=%032x; cart=%016x", key, key, key, key),
	}
}

// fields returns the header of the request for a key, without Host.
func (w workload) fields(key int) (fields []string) {
	if w.browser {
		fields = browserFields(key)
	}
	if w.token != "" {
		fields = append(fields, "X-Token: "+w.token)
	}
	if w.form != "" {
		fields = append(fields, "Content-Type: application/x-www-form-urlencoded",
			"Content-Length: "+strconv.Itoa(len(w.form)))
	}
	if w.reconnects {
		fields = append(fields, "Connection: close")
	}
	return fields
}

func (w workload) targetOf(key int) string {
	return strings.ReplaceAll(w.target, "#", strconv.Itoa(key))
}

// request spells the request for a key in HTTP/1.1.
func (w workload) request(key int) string {
	method := http.MethodGet
	if w.form != "" {
		method = http.MethodPost
	}
	lines := append([]string{method + " " + w.targetOf(key) + " HTTP/1.1", "Host: shop.example"}, w.fields(key)...)
	return strings.Join(lines, "\r\n") + "\r\n\r\n" + w.form
}

func (w workload) origin(port int) string {
	if w.tls {
		return fmt.Sprintf("https://127.0.0.1:%d", port)
	}
	return fmt.Sprintf("http://127.0.0.1:%d", port)
}

// check asks three times, and judges the last answer: the first fills the cache or uses up the limit.
func (w workload) check(port int) error {
	var problem error
	for range 3 {
		problem = w.send(port)
	}
	return problem
}

func (w workload) send(port int) error {
	request, err := http.ReadRequest(bufio.NewReader(strings.NewReader(w.request(0))))
	if err != nil {
		return err
	}
	request.URL, err = request.URL.Parse(w.origin(port) + request.RequestURI)
	if err != nil {
		return err
	}
	request.RequestURI = ""
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, ForceAttemptHTTP2: w.http2}
	defer transport.CloseIdleConnections()
	response, err := (&http.Client{Transport: transport, Timeout: 5 * time.Second}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return w.judge(response)
}

func (w workload) judge(response *http.Response) (err error) {
	var source io.Reader = response.Body
	if w.gzipped {
		source, err = gzip.NewReader(source)
		if err != nil {
			return err
		}
	}
	body, err := io.ReadAll(source)
	if err != nil {
		return err
	}
	cache := response.Header.Get("X-Cache")
	if response.StatusCode != w.status || w.body != "" && string(body) != w.body || cache != w.cache {
		return fmt.Errorf("wrong answer: %s, X-Cache %q, %.40q", response.Status, cache, body)
	}
	return nil
}
