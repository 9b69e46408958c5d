package tlsconf

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/youmark/pkcs8"

	"github.com/edge/edge/plugin"
)

// Source is a file's text or, if its path has variables, that path.
type Source struct {
	Text []byte
	Path plugin.Template
}

// SourceFile is [File] for a path that may have variables.
func SourceFile(name string, in plugin.Context, help string) *plugin.Directive[Source] {
	file := File(name, in, help)
	return &plugin.Directive[Source]{Spec: file.Spec, Parse: func(s *plugin.Statement) (source Source, err error) {
		if strings.Contains(s.Args[0], "$") {
			source.Path, err = s.Template(s.Args[0])
		} else {
			source.Text, err = file.Parse(s)
		}
		return source, err
	}}
}

// Location is a path, or "data:" and the text itself.
type Location string

// Locate returns "" if the path comes out empty for r.
func (s Source) Locate(r plugin.Request) Location {
	if s.Path == nil {
		return Location("data:" + string(s.Text))
	}
	path := string(s.Path.Eval(r))
	if path == "" || strings.HasPrefix(path, "data:") {
		return Location(path)
	}
	return Location(r.Block().Config().ConfPath(path))
}

func (l Location) read() ([]byte, error) {
	if text, inline := strings.CutPrefix(string(l), "data:"); inline {
		return []byte(text), nil
	}
	return os.ReadFile(string(l))
}

// Passwords is the text of a file that has one on each line.
type Passwords []byte

// PasswordFile declares a directive such as ssl_password_file.
func PasswordFile(name string, in plugin.Context) *plugin.Directive[[]byte] {
	return File(name, in, "Passwords to try on an encrypted key, one a line.")
}

// Load reads a certificate and its key now.
func (p Passwords) Load(chainAt, keyAt Location) (tls.Certificate, error) {
	chain, chainErr := chainAt.read()
	key, keyErr := keyAt.read()
	pair, err := p.parse(chain, key)
	return pair, cmp.Or(chainErr, keyErr, err)
}

type parsedPair struct {
	certificate tls.Certificate
	err         error
}

// pairs holds those that have been parsed, by their text and passwords.
var pairs = &plugin.Names[parsedPair]{Kind: "key pair"}

// KeyPair parses a pair once a load, since thousands of servers may share it.
func (p Passwords) KeyPair(c plugin.Config, chain, key []byte) (tls.Certificate, error) {
	name := fmt.Sprint(len(chain), " ", len(key), " ") + string(chain) + string(key) + string(p)
	pair, known := pairs.All(c)[name]
	if !known {
		pair.certificate, pair.err = p.parse(chain, key)
		_ = pairs.Define(c, name, pair) // it fails only for a name that is known
	}
	return pair.certificate, pair.err
}

func (p Passwords) parse(chain, key []byte) (tls.Certificate, error) {
	block, rest := pem.Decode(key)
	for block != nil && !strings.HasSuffix(block.Type, "PRIVATE KEY") {
		block, rest = pem.Decode(rest)
	}
	if block == nil || block.Type != "ENCRYPTED PRIVATE KEY" && block.Headers["DEK-Info"] == "" {
		return tls.X509KeyPair(chain, key)
	}
	for line := range bytes.Lines(p) {
		plain := pem.EncodeToMemory(&pem.Block{
			Type:  "PRIVATE KEY",
			Bytes: decrypt(block, bytes.TrimRight(line, "\r\n")),
		})
		if pair, err := tls.X509KeyPair(chain, plain); err == nil {
			return pair, nil
		}
	}
	return tls.Certificate{},
		errors.New("the key is encrypted, and no line of a password file makes it this certificate's")
}

// decrypt returns nothing, or nonsense, for a wrong password.
func decrypt(block *pem.Block, password []byte) (der []byte) {
	if block.Headers["DEK-Info"] != "" {
		der, _ = x509.DecryptPEMBlock(block, password) //nolint:staticcheck // the format is old, and in use
	} else if key, err := pkcs8.ParsePKCS8PrivateKey(block.Bytes, password); err == nil {
		der, _ = x509.MarshalPKCS8PrivateKey(key)
	}
	return der
}
