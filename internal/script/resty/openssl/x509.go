package openssl

import (
	"crypto/x509"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"math/big"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/script/ngxutil"
	"github.com/edge/edge/internal/script/resty/algorithms"
	"github.com/edge/edge/internal/script/resty/class"
	"github.com/edge/edge/internal/script/resty/keys"
)

type certificate struct{ *x509.Certificate }

type signatureAlgorithm struct {
	nid          int
	name, digest string
}

var signatureAlgorithms = map[x509.SignatureAlgorithm]signatureAlgorithm{
	x509.MD5WithRSA:       {8, "RSA-MD5", "MD5"},
	x509.SHA1WithRSA:      {65, "RSA-SHA1", "SHA1"},
	x509.SHA256WithRSA:    {668, "RSA-SHA256", "SHA256"},
	x509.SHA384WithRSA:    {669, "RSA-SHA384", "SHA384"},
	x509.SHA512WithRSA:    {670, "RSA-SHA512", "SHA512"},
	x509.ECDSAWithSHA1:    {416, "ecdsa-with-SHA1", "SHA1"},
	x509.ECDSAWithSHA256:  {794, "ecdsa-with-SHA256", "SHA256"},
	x509.ECDSAWithSHA384:  {795, "ecdsa-with-SHA384", "SHA384"},
	x509.ECDSAWithSHA512:  {796, "ecdsa-with-SHA512", "SHA512"},
	x509.SHA256WithRSAPSS: {912, "RSASSA-PSS", "UNDEF"},
	x509.SHA384WithRSAPSS: {912, "RSASSA-PSS", "UNDEF"},
	x509.SHA512WithRSAPSS: {912, "RSASSA-PSS", "UNDEF"},
	x509.PureEd25519:      {1087, "ED25519", "UNDEF"},
}

var certificateMethods = map[string]func(certificate, *lua.LState) int{
	"tostring":              func(c certificate, l *lua.LState) int { return c.write(l, class.OptText(l, 2, "PEM")) },
	"to_PEM":                func(c certificate, l *lua.LState) int { return c.write(l, "PEM") },
	"digest":                func(c certificate, l *lua.LState) int { return digestOf(l, c.Raw) },
	"pubkey_digest":         certificate.keyDigest,
	"get_pubkey":            certificate.publicKey,
	"check_private_key":     certificate.checkPrivateKey,
	"verify":                certificate.verify,
	"get_basic_constraints": certificate.basicConstraints,
	"get_subject_alt_name":  certificate.alternativeNames,
	"get_subject_name":      func(c certificate, l *lua.LState) int { return pushName(l, c.Subject) },
	"get_issuer_name":       func(c certificate, l *lua.LState) int { return pushName(l, c.Issuer) },
	"get_ocsp_url":          func(c certificate, l *lua.LState) int { return firstOrAll(l, c.OCSPServer) },
	"get_crl_url":           func(c certificate, l *lua.LState) int { return firstOrAll(l, c.CRLDistributionPoints) },
	"get_version":           func(c certificate, l *lua.LState) int { return bind.Push(l, lua.LNumber(c.Version)) },
	"get_not_before":        func(c certificate, l *lua.LState) int { return bind.Push(l, lua.LNumber(c.NotBefore.Unix())) },
	"get_not_after":         func(c certificate, l *lua.LState) int { return bind.Push(l, lua.LNumber(c.NotAfter.Unix())) },
	"get_lifetime": func(c certificate, l *lua.LState) int {
		return bind.Push(l, lua.LNumber(c.NotBefore.Unix()), lua.LNumber(c.NotAfter.Unix()), lua.LNil)
	},
	"get_serial_number": func(c certificate, l *lua.LState) int {
		return bind.Push(l, newObject(l, "bn", new(big.Int).Set(c.SerialNumber)))
	},
	"get_signature_nid":         ofSignature(func(s signatureAlgorithm) lua.LValue { return lua.LNumber(s.nid) }),
	"get_signature_name":        ofSignature(func(s signatureAlgorithm) lua.LValue { return lua.LString(s.name) }),
	"get_signature_digest_name": ofSignature(func(s signatureAlgorithm) lua.LValue { return lua.LString(s.digest) }),
}

func openCertificate(_ bind.Host, l *lua.LState) lua.LValue {
	module, metatable := newClass(l, "x509", certificateMethods)
	luavm.SetField(metatable, "__tostring", luavm.Field(module, "tostring"))
	refuse(l, module, "x509", `dup sign add_extension get_extension get_extension_critical get_info_access
		get_issuer_alt_name get_crl_distribution_points set_extension set_lifetime set_not_before set_not_after
		set_pubkey set_serial_number set_subject_name set_issuer_name set_subject_alt_name set_version
		set_basic_constraints get_subject_alt_name_critical get_basic_constraints_critical
		get_info_access_critical get_crl_distribution_points_critical`)
	return luavm.SetFuncs(l, module, bind.Functions{"new": func(l *lua.LState) int {
		switch {
		case !l.ToBool(1):
			return bind.Fail(l, "x509.new: edge reads certificates, and does not make them")
		case l.Get(1).Type() != lua.LTString:
			return bind.Fail(l, "x509.new: expect nil or a string at #1")
		case l.ToBool(3):
			return fail(l, "x509.new", errProperties)
		}
		text := checkBytes(l, 1)
		parse := keys.CertificateFromPEM
		if format := class.OptText(l, 2, "*"); format == "DER" || format == "*" && !keys.IsPEM(text) {
			parse = keys.CertificateFromDER
		}
		parsed, err := parse(text)
		if err != nil {
			return fail(l, "x509.new", err)
		}
		return succeed(l, ngxutil.NewObject(certificate{parsed}, metatable))
	}})
}

func (c certificate) write(l *lua.LState, format string) int {
	switch format {
	case "PEM":
		return bind.Push(l, lua.LString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Raw})))
	case "DER":
		return bind.Push(l, lua.LString(c.Raw))
	}
	return bind.Fail(l, "x509:tostring: can only write PEM or DER format, not "+format)
}

func digestOf(l *lua.LState, data []byte) int {
	algorithm, err := algorithms.Digest(class.OptText(l, 2, defaultDigest))
	if err != nil {
		return fail(l, "x509:digest", err)
	} else if l.ToBool(3) {
		return fail(l, "x509:digest", errProperties)
	}
	return bind.Push(l, lua.LString(algorithms.Sum(algorithm, data)))
}

// keyDigest covers the key's bits, without the name of its algorithm.
func (c certificate) keyDigest(l *lua.LState) int {
	var info struct {
		Algorithm asn1.RawValue
		Key       asn1.BitString
	}
	if _, err := asn1.Unmarshal(c.RawSubjectPublicKeyInfo, &info); err != nil {
		return fail(l, "x509:digest", err)
	}
	return digestOf(l, info.Key.Bytes)
}

func (c certificate) publicKey(l *lua.LState) int {
	key, err := keys.New(c.PublicKey)
	if err != nil {
		return fail(l, "x509:get_pubkey", err)
	}
	return succeed(l, newObject(l, "pkey", key))
}

func (c certificate) checkPrivateKey(l *lua.LState) int {
	var err error
	switch key, ok := ngxutil.ObjectValue[*keys.Key](l.Get(2)); {
	case !ok:
		err = errors.New("except a pkey instance at #1")
	case !key.IsPrivate():
		err = errors.New("not a private key")
	case !key.Matches(c.PublicKey):
		err = errors.New("key values mismatch")
	}
	return verdict(l, "x509:check_private_key", err)
}

// verify checks the signature alone.
func (c certificate) verify(l *lua.LState) int {
	key, ok := ngxutil.ObjectValue[*keys.Key](l.Get(2))
	if !ok {
		return verdict(l, "x509:verify", errors.New("expect a pkey instance at #1"))
	}
	issuer := x509.Certificate{PublicKey: key.Public()}
	return bind.Push(l, lua.LBool(issuer.CheckSignature(c.SignatureAlgorithm, c.RawTBSCertificate, c.Signature) == nil))
}

func (c certificate) basicConstraints(l *lua.LState) int {
	if !c.BasicConstraintsValid {
		return bind.Push(l, lua.LNil)
	}
	constraints := luavm.NewTable(0, 2)
	luavm.SetField(constraints, "ca", lua.LBool(c.IsCA))
	luavm.SetField(constraints, "pathlen", lua.LNumber(max(c.MaxPathLen, 0)))
	if name, ok := l.Get(2).(lua.LString); ok {
		return bind.Push(l, luavm.Field(constraints, strings.ToLower(string(name))))
	}
	return bind.Push(l, constraints)
}

func firstOrAll(l *lua.LState, urls []string) int {
	if len(urls) == 0 {
		return bind.Push(l, lua.LNil)
	} else if !l.ToBool(2) {
		return bind.Push(l, lua.LString(urls[0]))
	}
	list := luavm.NewTable(len(urls), 0)
	for _, url := range urls {
		luavm.Append(list, lua.LString(url))
	}
	return bind.Push(l, list)
}

func ofSignature(get func(signatureAlgorithm) lua.LValue) func(certificate, *lua.LState) int {
	return func(c certificate, l *lua.LState) int {
		algorithm, known := signatureAlgorithms[c.SignatureAlgorithm]
		if !known {
			return bind.Fail(l, "x509: edge does not know the signature's algorithm")
		}
		return bind.Push(l, get(algorithm))
	}
}
