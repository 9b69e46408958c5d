package cosocket

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
)

func wrap(value any) *lua.LUserData { return &lua.LUserData{Value: value, Metatable: lua.LNil} }

func wrapped[T any](value lua.LValue) (inner T, ok bool) {
	if data, isData := value.(*lua.LUserData); isData {
		inner, ok = data.Value.(T)
	}
	return inner, ok
}

// Checked texts in PEM.
type (
	chainText []byte
	keyText   []byte
)

// openSSL is the part of ngx.ssl that setclientcert needs.
func openSSL(_ bind.Host, l *lua.LState) lua.LValue {
	return bind.Table(l, bind.Functions{
		"parse_pem_cert": func(l *lua.LState) int {
			text := []byte(bind.CheckText(l, 1))
			if !x509.NewCertPool().AppendCertsFromPEM(text) {
				return bind.Fail(l, "PEM_read_bio_X509_AUX() failed")
			}
			// resty.http names a pool by this text. An address could come to mean another certificate.
			chain := wrap(chainText(text))
			name := lua.LString(fmt.Sprintf("certificate: %x", sha256.Sum256(text)))
			chain.Metatable = bind.Table(l, bind.Functions{
				"__tostring": func(l *lua.LState) int { return bind.Push(l, name) },
			})
			return bind.Push(l, chain)
		},
		"parse_pem_priv_key": func(l *lua.LState) int {
			text := []byte(bind.CheckText(l, 1))
			for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
				if strings.HasSuffix(block.Type, "PRIVATE KEY") {
					return bind.Push(l, wrap(keyText(text)))
				}
			}
			return bind.Fail(l, "PEM_read_bio_PrivateKey() failed")
		},
	})
}

func (s *socket) setClientCertificate(l *lua.LState) int {
	chain, isChain := wrapped[chainText](l.Get(2))
	key, isKey := wrapped[keyText](l.Get(3))
	switch {
	case !l.ToBool(2) && !l.ToBool(3):
		s.certificate = nil
	case !l.ToBool(2) || !l.ToBool(3):
		return bind.Fail(l, "client certificate must be supplied with corresponding private key")
	case !isChain:
		return bind.Fail(l, "bad cert arg: cdata expected, got "+l.Get(2).Type().String())
	case !isKey:
		return bind.Fail(l, "bad pkey arg: cdata expected, got "+l.Get(3).Type().String())
	default:
		certificate, err := tls.X509KeyPair(chain, key)
		if err != nil {
			return result(l, err)
		}
		s.certificate = &certificate
	}
	return bind.Push(l, lua.LTrue)
}
