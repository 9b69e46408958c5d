package edge_test

import (
	"bufio"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/edge/edge/internal/testkit/edgetest"
)

// writeCertificate writes NAME.pem, a self-signed certificate with its key.
func writeCertificate(w *edgetest.World, name string) tls.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	w.Must(err)
	model := &x509.Certificate{DNSNames: []string{name}, NotAfter: time.Now().Add(time.Hour)}
	model.Subject.CommonName = name
	certificate, err := x509.CreateCertificate(rand.Reader, model, model, key.Public(), key)
	w.Must(err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	w.Must(err)
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...)
	w.Write(name+".pem", string(text))
	pair, err := tls.X509KeyPair(text, text)
	w.Must(err)
	return pair
}

func TestTLSAndHTTP2(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		shop := writeCertificate(w, "shop.test")
		staff := writeCertificate(w, "staff.test")
		stranger := writeCertificate(w, "stranger.test")
		w.Start(
			`server { listen 443 ssl; http2 on; server_name shop.test; ssl_certificate shop.test.pem;
				ssl_certificate_key shop.test.pem;
				location / { content_by_lua_block {
					ngx.req.read_body()
					ngx.print(ngx.var.scheme, " ", ngx.var.server_protocol, " ", ngx.req.get_body_data())
				} } }
			server { listen 443 ssl; server_name staff.test; ssl_certificate staff.test.pem;
			ssl_certificate_key staff.test.pem;
				ssl_verify_client on; ssl_client_certificate staff.test.pem; return 200 $ssl_client_s_dn; }`,
			// A ticket would cross the client's last message, which a connection without buffers cannot take.
			`proxy_ssl_session_reuse off; proxy_ssl_verify on; proxy_ssl_trusted_certificate shop.test.pem;
			location /good { proxy_ssl_name shop.test; proxy_pass https://127.0.0.1; }`)
		roots := x509.NewCertPool()
		roots.AddCert(shop.Leaf)
		roots.AddCert(staff.Leaf)
		for _, c := range []struct {
			name, host string
			http2      bool
			shown      tls.Certificate
			want       string
		}{
			{"shop.test", "", false, tls.Certificate{}, "200 https HTTP/1.1 order"},
			{"shop.test", "", true, tls.Certificate{}, "200 https HTTP/2.0 order"},
			{"shop.test", "staff.test", true, tls.Certificate{}, "421 "},
			{"staff.test", "", false, staff, "200 CN=staff.test"},
			{"staff.test", "", false, stranger, "400 "},
			{"staff.test", "", false, tls.Certificate{}, "400 "},
		} {
			transport := &http.Transport{
				ForceAttemptHTTP2: c.http2,
				TLSClientConfig: &tls.Config{RootCAs: roots,
					GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
						return &c.shown, nil
					}},
				DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
					return w.Network.DialContext(ctx, "tcp", "127.0.0.1:443")
				},
			}
			request, _ := http.NewRequest(http.MethodPost, "https://"+c.name, strings.NewReader("order"))
			request.Host = c.host
			response, err := transport.RoundTrip(request)
			w.Must(err)
			body, _ := io.ReadAll(response.Body)
			_ = response.Body.Close()
			if got := fmt.Sprint(response.StatusCode, " ", string(body)); !strings.HasPrefix(got, c.want) {
				w.Errorf("%s as %q: got %s, want %s", c.name, c.host, got, c.want)
			}
			transport.CloseIdleConnections()
		}
		w.Do(edgetest.Request{Line: "GET /", Port: "443"}).Want(400)
		w.Post("/good", "order").Want(200, "https HTTP/1.0 order")
	})
}

func TestProxyProtocol(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Start(`server { listen 81 proxy_protocol; set_real_ip_from 127.0.0.1; real_ip_header proxy_protocol; `+
			`return 200 $remote_addr:$remote_port; }`, "")
		w.Do(edgetest.Request{Port: "81", Raw: "PROXY TCP4 192.0.2.7 192.0.2.1 5000 80\r\nGET / HTTP/1.0\r\n\r\n"}).
			Want(200, "192.0.2.7:5000")
		w.Do(edgetest.Request{Port: "81", Line: "GET /"}).Want(0)
	})
}

func TestWebSocketLastsWhileEitherSideTalks(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Origin("9000", func(out http.ResponseWriter, _ *http.Request) {
			conn, in, _ := http.NewResponseController(out).Hijack()
			defer conn.Close()
			fmt.Fprint(conn,
				"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\nhello ")
			_, _ = io.Copy(conn, in.Reader)
		})
		w.Start("", `location / { proxy_pass http://127.0.0.1:9000; proxy_http_version 1.1; proxy_read_timeout 5s;
			proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection upgrade; }`)
		conn := w.Dial()
		began := time.Now()
		go func() {
			fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: a\r\nUpgrade: websocket\r\n\r\n")
			for range 3 {
				time.Sleep(4 * time.Second)
				fmt.Fprint(conn, "ping ")
			}
		}()
		text, _ := io.ReadAll(bufio.NewReader(conn))
		if !strings.HasSuffix(string(text), "Connection: upgrade\r\n\r\nhello ping ping ping ") ||
			time.Since(began) != 17*time.Second {
			w.Errorf("after %v: %q", time.Since(began), text)
		}
	})
}

func TestCookiesAreRewritten(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Origin("9000", func(out http.ResponseWriter, _ *http.Request) {
			out.Header().Set("Set-Cookie", "sid=1; Domain=.App.local; Path=/app/x")
		})
		w.Start("", `location / { proxy_pass http://127.0.0.1:9000;
			proxy_cookie_domain app.local shop.test; proxy_cookie_path /app/ /; proxy_cookie_flags sid secure; }`)
		w.Get("/").With("Set-Cookie", "sid=1; Domain=.shop.test; Path=/x; Secure")
	})
}

func TestAnHTTP2ProtocolErrorIsLogged(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Start("", "http2 on; return 204;")
		const (
			preface       = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
			emptySettings = "\x00\x00\x00\x04\x00\x00\x00\x00\x00"
			dataOnStream0 = "\x00\x00\x00\x00\x00\x00\x00\x00\x00"
		)
		conn := w.Dial()
		go fmt.Fprint(conn, preface+emptySettings+dataOnStream0)
		_, _ = io.Copy(io.Discard, conn)
		w.WantLogged("[info]", "PROTOCOL_ERROR while processing HTTP/2 connection, client: 127.0.0.1")
	})
}

func TestSSLCiphersLimitsTheHandshake(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		roots := x509.NewCertPool()
		roots.AddCert(writeCertificate(w, "shop.test").Leaf)
		w.Start(`server { listen 443 ssl; ssl_certificate shop.test.pem; ssl_certificate_key shop.test.pem;
			ssl_ciphers EECDH+AESGCM:!AES128; return 200 $ssl_cipher; }`, "")
		for offered, want := range map[uint16]string{
			tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384:       "\r\n\r\nECDHE-ECDSA-AES256-GCM-SHA384",
			tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256:       "handshake failure",
			tls.TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256: "handshake failure",
		} {
			socket, err := w.Network.DialContext(w.Context(), "tcp", "127.0.0.1:443")
			w.Must(err)
			conn := tls.Client(socket, &tls.Config{
				RootCAs:      roots,
				ServerName:   "shop.test",
				MaxVersion:   tls.VersionTLS12,
				CipherSuites: []uint16{offered},
			})
			var got []byte
			if _, err := io.WriteString(conn, "GET / HTTP/1.0\r\n\r\n"); err != nil {
				got = []byte(err.Error())
			} else {
				got, _ = io.ReadAll(conn)
			}
			_ = socket.Close()
			if !strings.HasSuffix(string(got), want) {
				w.Errorf("%s: got %q, want %q", tls.CipherSuiteName(offered), got, want)
			}
		}
	})
}
