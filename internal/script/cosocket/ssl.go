package cosocket

import (
	"crypto"
	"crypto/tls"
	"net/netip"
	"reflect"
	"strconv"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/script/resty/class"
	"github.com/edge/edge/internal/script/resty/keys"
)

// This file is ngx.ssl's calls on the client's connection.

// tlsVersions has the names that scripts and $ssl_protocol use.
var tlsVersions = map[uint16]string{
	tls.VersionTLS10: "TLSv1", tls.VersionTLS11: "TLSv1.1", tls.VersionTLS12: "TLSv1.2", tls.VersionTLS13: "TLSv1.3",
}

type handshakeFunction func(*lua.LState, *modapi.Handshake) int

func openSSL(h bind.Host, l *lua.LState) lua.LValue {
	module := bind.Table(l, bind.Functions{
		"parse_pem_cert": parsePEMCertificate, "parse_pem_priv_key": parsePEMKey,
		"cert_pem_to_der": certificatePEMToDER, "priv_key_pem_to_der": keyPEMToDER,
	})
	define := func(find func() *modapi.Handshake, functions map[string]handshakeFunction) {
		for name, f := range functions {
			luavm.SetField(module, name, l.NewFunction(func(l *lua.LState) int {
				if handshake := find(); handshake != nil {
					return f(l, handshake)
				}
				return bind.Fail(l, "bad request")
			}))
		}
	}
	define(func() *modapi.Handshake { return h.Script().Handshake() }, certificateSetters)
	define(newHandshakeFinder(h), handshakeReaders)
	for i, name := range []string{"SSL3", "TLS1", "TLS1_1", "TLS1_2", "TLS1_3"} {
		luavm.SetField(module, name+"_VERSION", lua.LNumber(tls.VersionTLS10-1+i))
	}
	return module
}

// newHandshakeFinder's function gives the handshake that is going on, or that a request's connection has had.
func newHandshakeFinder(h bind.Host) func() *modapi.Handshake {
	return func() *modapi.Handshake {
		r := h.Script().Request()
		if r == nil {
			return h.Script().Handshake()
		}
		get := func(name string) string {
			modapi.ScriptUseOf(r).NoteRead(name)
			return string(h.Config().FindVariable(name).Get(r))
		}
		address := func(side string) netip.AddrPort {
			ip, _ := netip.ParseAddr(get(side + "_addr")) // that of a Unix socket is none
			port, _ := strconv.ParseUint(get(side+"_port"), 10, 16)
			return netip.AddrPortFrom(ip, uint16(port))
		}
		protocol := get("ssl_protocol")
		for version, name := range tlsVersions {
			if name == protocol {
				return &modapi.Handshake{
					ServerName: get("ssl_server_name"), Version: version,
					Client: address("remote"), Server: address("server"),
				}
			}
		}
		return nil
	}
}

var handshakeReaders = map[string]handshakeFunction{
	"server_name": func(l *lua.LState, h *modapi.Handshake) int {
		if h.ServerName == "" {
			return bind.Push(l, lua.LNil)
		}
		return bind.Push(l, lua.LString(h.ServerName))
	},
	"raw_client_addr": func(l *lua.LState, h *modapi.Handshake) int { return pushRawAddress(l, h.Client.Addr()) },
	"raw_server_addr": func(l *lua.LState, h *modapi.Handshake) int { return pushRawAddress(l, h.Server.Addr()) },
	"server_port": func(l *lua.LState, h *modapi.Handshake) int {
		if !h.Server.IsValid() {
			return bind.Fail(l, "unix domain has no port")
		}
		return bind.Push(l, lua.LNumber(h.Server.Port()))
	},
	"get_tls1_version": func(l *lua.LState, h *modapi.Handshake) int { return bind.Push(l, lua.LNumber(h.Version)) },
	"get_tls1_version_str": func(l *lua.LState, h *modapi.Handshake) int {
		if tlsVersions[h.Version] == "" {
			return bind.Fail(l, "unknown version")
		}
		return bind.Push(l, lua.LString(tlsVersions[h.Version]))
	},
}

func pushRawAddress(l *lua.LState, address netip.Addr) int {
	family := "unix"
	if address.Is4() {
		family = "inet"
	} else if address.Is6() {
		family = "inet6"
	}
	return bind.Push(l, lua.LString(address.AsSlice()), lua.LString(family))
}

var certificateSetters = map[string]handshakeFunction{
	"clear_certs": func(l *lua.LState, h *modapi.Handshake) int {
		h.Certificates = nil
		return bind.Push(l, lua.LTrue)
	},
	"set_cert": func(l *lua.LState, h *modapi.Handshake) int {
		links, ok := class.Unwrap[chain](l.Get(1))
		if !ok {
			l.ArgError(1, "a result of parse_pem_cert expected")
		}
		return setChain(l, h, links)
	},
	"set_der_cert": func(l *lua.LState, h *modapi.Handshake) int {
		links := chainFromDER([]byte(bind.CheckText(l, 1)))
		if links == nil {
			return bind.Fail(l, "d2i_X509_bio() failed")
		}
		return setChain(l, h, links)
	},
	"set_priv_key": func(l *lua.LState, h *modapi.Handshake) int {
		key, ok := class.Unwrap[privateKey](l.Get(1))
		if !ok {
			l.ArgError(1, "a result of parse_pem_priv_key expected")
		}
		return setKey(l, h, key.Signer)
	},
	"set_der_priv_key": func(l *lua.LState, h *modapi.Handshake) int {
		key, ok := signerOf(keys.ParseDER([]byte(bind.CheckText(l, 1)), keys.PrivatePart))
		if !ok {
			return bind.Fail(l, "d2i_PrivateKey_bio() failed")
		}
		return setKey(l, h, key)
	},
}

// slotFor finds or adds the certificate of a key's type. As in OpenSSL, there is one for RSA, one for ECDSA and so on.
func slotFor(h *modapi.Handshake, public crypto.PublicKey) *tls.Certificate {
	for i := range h.Certificates {
		if reflect.TypeOf(publicKeyOf(&h.Certificates[i])) == reflect.TypeOf(public) {
			return &h.Certificates[i]
		}
	}
	h.Certificates = append(h.Certificates, tls.Certificate{})
	return &h.Certificates[len(h.Certificates)-1]
}

func publicKeyOf(slot *tls.Certificate) crypto.PublicKey {
	if key, ok := slot.PrivateKey.(crypto.Signer); ok {
		return key.Public()
	}
	return slot.Leaf.PublicKey
}

// setChain keeps the slot's key only if it is the new certificate's.
func setChain(l *lua.LState, h *modapi.Handshake, links chain) int {
	slot := slotFor(h, links[0].PublicKey)
	key, hasKey := slot.PrivateKey.(crypto.Signer)
	*slot = links.certificate()
	if hasKey && isKeyOf(slot.Leaf, key) {
		slot.PrivateKey = key
	}
	return bind.Push(l, lua.LTrue)
}

func setKey(l *lua.LState, h *modapi.Handshake, key crypto.Signer) int {
	slot := slotFor(h, key.Public())
	if slot.Leaf != nil && !isKeyOf(slot.Leaf, key) {
		return bind.Fail(l, "SSL_use_PrivateKey() failed")
	}
	slot.PrivateKey = key
	return bind.Push(l, lua.LTrue)
}
