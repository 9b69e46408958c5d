// Package tlsconf maps nginx's TLS directives onto crypto/tls, for servers, upstreams and cosockets alike.
//
// It reads OpenSSL's names for protocols, ciphers and curves. [Source] and [Passwords] load certificates and keys.
// [Trust] checks a peer's chain, and words a failure as OpenSSL does. [Sessions] resumes sessions, by tickets or
// from a cache.
package tlsconf

import (
	"crypto/tls"
	"errors"
	"slices"
	"strings"

	"github.com/edge/edge/plugin"
)

var versions = map[string]uint16{
	"tlsv1": tls.VersionTLS10, "tlsv1.1": tls.VersionTLS11, "tlsv1.2": tls.VersionTLS12, "tlsv1.3": tls.VersionTLS13,
}

// VersionName is the inverse of the names that [Protocols] takes.
func VersionName(version uint16) string {
	return strings.TrimSuffix(strings.Replace(tls.VersionName(version), " ", "v", 1), ".0")
}

// Protocols declares a directive such as ssl_protocols.
func Protocols(name string, in plugin.Context) *plugin.Directive[[]uint16] {
	return &plugin.Directive[[]uint16]{
		Spec: plugin.Spec{
			Name: name, In: in, Args: plugin.AtLeast(1), Repeat: true, Syntax: "TLSv1 | TLSv1.1 | TLSv1.2 | TLSv1.3…",
			Default: "TLSv1.2 TLSv1.3", Help: "The versions of TLS, without gaps.",
		},
		Parse: func(s *plugin.Statement) (listed []uint16, err error) {
			for _, arg := range s.Args {
				if arg == "SSLv2" || arg == "SSLv3" {
					s.Config().Warnf(s.Position, "%s is not offered", arg)
					continue
				}
				version, err := plugin.OneOf(versions)(strings.ToLower(arg))
				if err != nil {
					return nil, err
				}
				listed = append(listed, version)
			}
			return listed, nil
		},
	}
}

// Versions returns the range that the uses of a [Protocols] directive add up to in b.
func Versions(d *plugin.Directive[[]uint16], b plugin.Block) (oldest, newest uint16, err error) {
	listed := slices.Concat(d.All(b)...)
	slices.Sort(listed)
	listed = slices.Compact(listed)
	if len(listed) == 0 || int(listed[len(listed)-1]-listed[0]) >= len(listed) {
		_, s := d.Find(b)
		return 0, 0, s.Place(errors.New("it must list TLS versions, without a gap"))
	}
	return listed[0], listed[len(listed)-1], nil
}

// File declares a directive whose value is the content of a file, which may be for root alone to read.
func File(name string, in plugin.Context, help string) *plugin.Directive[[]byte] {
	return &plugin.Directive[[]byte]{
		Spec: plugin.Spec{Name: name, In: in, Args: plugin.Exactly(1), Syntax: "FILE", Help: help},
		Parse: func(s *plugin.Statement) ([]byte, error) {
			if text, inline := strings.CutPrefix(s.Args[0], "data:"); inline {
				return []byte(text), nil
			}
			if strings.Contains(s.Args[0], "$") {
				return nil, errors.New("the path cannot have variables")
			}
			return s.Config().ReadSecret(s.Config().ConfPath(s.Args[0]))
		},
	}
}
