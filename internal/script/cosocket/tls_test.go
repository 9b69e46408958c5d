package cosocket_test

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/edge/edge/internal/edge"
	"github.com/edge/edge/internal/testkit/edgetest"
)

// secureOrigin starts a server for example.com and 127.0.0.1, and writes its own.pem and own.key.
func secureOrigin(w *edgetest.World) (url, address string) {
	origin := httptest.NewUnstartedServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		size, _ := io.Copy(io.Discard, r.Body)
		_, _ = fmt.Fprintf(out, "name=%s certificates=%d resumed=%v size=%d",
			r.TLS.ServerName, len(r.TLS.PeerCertificates), r.TLS.DidResume, size)
	}))
	origin.Config.ErrorLog = log.New(io.Discard, "", 0)
	origin.TLS = &tls.Config{ClientAuth: tls.RequestClientCert}
	origin.StartTLS()
	w.Cleanup(origin.Close)
	key, err := x509.MarshalPKCS8PrivateKey(origin.TLS.Certificates[0].PrivateKey)
	w.Must(err)
	w.Write("own.key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	w.Write("own.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: origin.Certificate().Raw})))
	return origin.URL, admit(w, origin.Listener.Addr())
}

func TestHandshakes(t *testing.T) {
	w := edgetest.New(t)
	_, address := secureOrigin(w)
	code := fmt.Sprintf(`
		local function try(session, name, verify)
			local sock = assert(ngx.socket.connect(%s))
			local session, err = sock:sslhandshake(session, name, verify)
			if not session then return show(err, sock:send("x")) end
			sock:send("GET / HTTP/1.0\r\n\r\n")
			show(sock:receive("*a"):match("name=.*"))
			return session
		end
		try(try(nil, "example.com"), "example.com")
		try(false, "example.com", true)
		try(nil, "shop.test", true)
		try(nil, nil, true)`, address)
	w.Start("", content("/wary", "%s",
		code)+"location /trusting { lua_ssl_trusted_certificate own.pem;"+content("/trusting", "%s", code)+"}")
	const (
		fresh   = "name=example.com certificates=0 resumed=false size=0"
		resumed = "name=example.com certificates=0 resumed=true size=0"
		unknown = "18: self-signed certificate nil closed"
	)
	w.Get("/wary").Want(200, lines(fresh, resumed, unknown, unknown, unknown))
	w.Get("/trusting").Want(200, lines(fresh, resumed, fresh, "certificate host mismatch nil closed",
		"name= certificates=0 resumed=false size=0"))
}

func TestHTTPSPoolsDoNotReuseLessVerifiedConnections(t *testing.T) {
	w := edgetest.New(t)
	url, _ := secureOrigin(w)
	w.Start("", content("/", `
		local ssl = require "ngx.ssl"
		local function read(path)
			local file = assert(io.open(path))
			local text = file:read("*a")
			file:close()
			return text
		end
		local function try(options)
			local res, err = require("resty.http").new():request_uri(%q, options)
			show(res and res.body:match("cert%%S+") or err, res and res.body:match("size.*"))
		end
		try({ssl_verify = false, ssl_client_cert = ssl.parse_pem_cert(read(%q)),
			ssl_client_priv_key = ssl.parse_pem_priv_key(read(%q))})
		try({ssl_verify = false, method = "PUT", body = ("x"):rep(5e6)})
		try({})`, url, w.Path("own.pem"), w.Path("own.key")))
	w.Get("/").Want(200, lines("certificates=1 size=0", "certificates=0 size=5000000", "18: self-signed certificate"))
}

func TestBadTLSSettingsStopTheLoad(t *testing.T) {
	for line, want := range map[string]string{
		"lua_ssl_protocols TLSv1 TLSv1.3;":        "without a gap",
		"lua_ssl_trusted_certificate nginx.conf;": "no certificate",
		"lua_ssl_crl nginx.conf;":                 "no list",
	} {
		w := edgetest.New(t)
		w.Configure(line, "")
		if _, err := edge.Check(w.Options); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}

// heldWrites collects what is written after hold is set.
type heldWrites struct {
	net.Conn
	hold bool
	held []byte
}

func (c *heldWrites) Write(p []byte) (int, error) {
	if !c.hold {
		return c.Conn.Write(p)
	}
	c.held = append(c.held, p...)
	return len(p), nil
}

// TLS takes the start of a stray record from the socket along with the answer, and then the socket looks idle.
func TestAConnectionWithAPartOfATLSRecordIsNotPooled(t *testing.T) {
	w := edgetest.New(t)
	secureOrigin(w)
	certificate, err := tls.LoadX509KeyPair(w.Path("own.pem"), w.Path("own.key"))
	w.Must(err)
	address := serve(w, "tcp", "127.0.0.1:0", func(socket net.Conn) {
		transport := &heldWrites{Conn: socket}
		server := tls.Server(transport, &tls.Config{Certificates: []tls.Certificate{certificate}})
		for requests := bufio.NewScanner(server); requests.Scan(); {
			transport.hold = true
			_, _ = io.WriteString(server, "answer\n")
			if requests.Text() == "stray" {
				_, _ = io.WriteString(server, "stray\n")
				transport.held = transport.held[:len(transport.held)-3]
			}
			_, _ = socket.Write(transport.held)
			transport.held = nil
		}
	})
	w.Start("", content("/", `
		for _, request in ipairs { "plain", "stray", "plain" } do
			local sock = assert(ngx.socket.connect(%s))
			assert(sock:sslhandshake(false))
			sock:settimeout(1000)
			sock:send(request .. "\n")
			show(sock:getreusedtimes(), (sock:receive()))
			sock:setkeepalive()
		end`, address))
	w.Get("/").Want(200, lines("0 answer", "1 answer", "0 answer"))
}
