package edge_test

import (
	"bufio"
	"crypto/tls"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/edge/edge/internal/testkit/edgetest"
)

// startSelecting serves TLS on port 443 with usual.pem, and runs code in each handshake, with other.pem in pem.
func startSelecting(w *edgetest.World, code string) {
	writeCertificate(w, "usual")
	writeCertificate(w, "other")
	w.Start(`init_by_lua_block { ssl = require "ngx.ssl"; pem = assert(io.open("other.pem")):read("*a") }`, `
		listen 443 ssl; ssl_certificate usual.pem; ssl_certificate_key usual.pem; client_header_timeout 5s;
		ssl_certificate_by_lua_block { local name = ssl.server_name() `+code+` }
		location / { content_by_lua_block {
			ngx.print(ssl.server_name(), " ", ssl.get_tls1_version_str(), " ", ssl.server_port(), " ", ssl.clear_certs())
		} }`)
}

func dialSelecting(w *edgetest.World, name string) *tls.Conn {
	socket, err := w.Network.DialFrom(w.Context(), "127.0.0.7", "127.0.0.1:443")
	w.Must(err)
	w.Cleanup(func() { _ = socket.Close() })
	return tls.Client(socket, &tls.Config{ServerName: name, InsecureSkipVerify: true, MaxVersion: tls.VersionTLS12})
}

// wantCertificate takes "" for a handshake that is refused.
func wantCertificate(w *edgetest.World, conn *tls.Conn, name, want string) {
	w.Helper()
	got := ""
	if conn.Handshake() == nil {
		got = conn.ConnectionState().PeerCertificates[0].Subject.CommonName
	}
	if got != want {
		w.Errorf("%s: got the certificate %q, want %q", name, got, want)
	}
}

func TestAScriptChoosesTheCertificate(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Origin("9000", func(out http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(out, "yes") })
		startSelecting(w, `
			local function chain() assert(ssl.set_cert(ssl.parse_pem_cert(pem))) end
			local function key() assert(ssl.set_priv_key(ssl.parse_pem_priv_key(pem))) end
			if name == "der" then
				ngx.sleep(1)
				assert(require("resty.http").new():request_uri("http://127.0.0.1:9000/").body == "yes")
				assert(ssl.clear_certs())
				assert(ssl.set_der_cert(ssl.cert_pem_to_der(pem)))
				assert(ssl.set_der_priv_key(ssl.priv_key_pem_to_der(pem)))
			elseif name == "key-first" then ssl.clear_certs() key() chain()
			elseif name == "not-cleared" then chain() key()
			elseif name == "no-key" then chain()
			elseif name == "cleared" then ssl.clear_certs()
			elseif name == "error" then error("broken")
			elseif name then ngx.exit(tonumber(name:match("^exit(.*)")))
			end`)
		for _, c := range [][2]string{
			{"der", "other"}, {"key-first", "other"}, {"not-cleared", "other"}, {"", "usual"}, {"no-key", ""},
			{"cleared", ""}, {"error", ""}, {"exit-1", ""}, {"exit403", ""}, {"exit0", "usual"}, {"exit200", "usual"},
		} {
			wantCertificate(w, dialSelecting(w, c[0]), c[0], c[1])
		}
		w.WantLogged("broken")
	})
}

func TestWhatAScriptLearnsOfAHandshake(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		startSelecting(w, `
			local client, family = ssl.raw_client_addr()
			print(ngx.get_phase(), " ", name, " ", ssl.get_tls1_version(), " ", ssl.server_port(), " ",
				family, " ", client:byte(4), " ", ssl.raw_server_addr():byte(4))
			print(select(2, pcall(ngx.say, 1)))
			for _, f in ipairs { "cert_pem_to_der", "priv_key_pem_to_der", "set_der_cert", "set_der_priv_key" } do
				print(f, " ", select(2, ssl[f]("x")))
			end
			print(select(2, ssl.set_priv_key(ssl.parse_pem_priv_key(pem))))`)
		conn := dialSelecting(w, "shop")
		wantCertificate(w, conn, "shop", "usual")
		w.WantLogged("ssl_cert shop 771 443 inet 7 1", "API disabled in the context of ssl_certificate_by_lua*",
			"cert_pem_to_der PEM_read_bio_X509_AUX() failed", "priv_key_pem_to_der PEM_read_bio_PrivateKey() failed",
			"set_der_cert d2i_X509_bio() failed", "set_der_priv_key d2i_PrivateKey_bio() failed",
			"SSL_use_PrivateKey() failed")

		_, err := io.WriteString(conn, "GET / HTTP/1.0\r\n\r\n")
		w.Must(err)
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		w.Must(err)
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		if string(body) != "shop TLSv1.2 443 nilbad request" {
			t.Errorf("over TLS: %q", body)
		}
		w.Get("/").Want(200, "nil nil nil nilbad request")
	})
}

func TestAHandshakeStopsItsScriptWhenItTimesOut(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		startSelecting(w, `
			local function forever() while true do pcall(ngx.sleep, 2) end end
			if name == "threads" then ngx.thread.wait(ngx.thread.spawn(forever)) end
			forever()`)
		for _, name := range []string{"alone", "threads"} {
			began := time.Now()
			wantCertificate(w, dialSelecting(w, name), name, "")
			if took := time.Since(began); took != 5*time.Second {
				t.Errorf("%s: refused after %v", name, took)
			}
		}
		w.WantLogged("the handshake has timed out")
	})
}

func TestAHandshakeAndItsScriptOutlastAReload(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		startSelecting(w, `
			ngx.sleep(2)
			assert(ssl.set_cert(ssl.parse_pem_cert(pem)) and ssl.set_priv_key(ssl.parse_pem_priv_key(pem)))`)
		time.AfterFunc(time.Second, func() { w.Must(w.Server.Reload()) })
		wantCertificate(w, dialSelecting(w, "shop"), "shop", "other")
	})
}
