package edge_test

import (
	"encoding/pem"
	"fmt"
	"strings"
	"testing"

	"github.com/youmark/pkcs8"

	"github.com/edge/edge/internal/testkit/edgetest"
)

func TestClientCertificateMayBeEncryptedAndChosenByRequest(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		writeCertificate(w, "shop.test")
		for _, name := range []string{"ann", "bob"} {
			sealed, err := pkcs8.MarshalPrivateKey(writeCertificate(w, name).PrivateKey, []byte("for "+name), nil)
			w.Must(err)
			w.Write(name+".key", string(pem.EncodeToMemory(&pem.Block{Type: "ENCRYPTED PRIVATE KEY", Bytes: sealed})))
		}
		w.Write("passwords", "for ann\r\nfor bob")
		w.Start(`server { listen 443 ssl; ssl_certificate shop.test.pem; ssl_certificate_key shop.test.pem;
				ssl_session_tickets off; ssl_verify_client optional_no_ca; return 200 $ssl_client_s_dn; }
			upstream bank { server 127.0.0.1:443; keepalive 4; }`,
			`proxy_ssl_password_file passwords; proxy_http_version 1.1; proxy_set_header Connection "";
			location /ann { proxy_ssl_certificate ann.pem; proxy_ssl_certificate_key ann.key; proxy_pass https://bank; }
			location / { proxy_ssl_certificate $arg_as.pem; proxy_ssl_certificate_key $arg_as.key;
			proxy_pass https://bank; }`)
		w.Get("/ann").Want(200, "CN=ann")
		for _, name := range []string{"ann", "bob", "ann"} {
			w.Get("/?as="+name).Want(200, "CN="+name)
		}

		w.Write("passwords", "wrong")
		if err := w.Server.Reload(); !strings.Contains(fmt.Sprint(err), "the key is encrypted") {
			w.Errorf("with a wrong password: %v", err)
		}
	})
}
