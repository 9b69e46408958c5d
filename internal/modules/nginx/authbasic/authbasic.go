// Package authbasic asks for a user and password.
//
// An authenticator checks them against auth_basic_user_file. password.go knows the forms of hash, and des.go
// is the oldest of them.
package authbasic

import (
	"errors"
	"io/fs"
	"net/http"
	"strings"

	"github.com/edge/edge/internal/base/disk"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/nginxconf"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// Module is nginx's auth_basic module.
var Module = plugin.Module{
	Name:       "authbasic",
	Directives: []plugin.Declaration{realm, userFile},
	Build: func(b plugin.Block, chain plugin.Chain) error {
		name, s := realm.Find(b)
		if s == nil || s.Args[0] == "off" {
			return nil
		}
		if file, at := userFile.Find(b); file != nil {
			if done := hashesChecked.Get(b.Config(), at); !*done {
				*done = true
				warnOfHashes(at, file)
			}
			chain.Use(plugin.Access, (&authenticator{b.Config(), name, file}).check)
		} else if b.Context() != plugin.Server {
			b.Config().Warnf(s.Position, `"auth_basic" protects nothing where there is no "auth_basic_user_file"`)
		}
		return nil
	},
}

const contexts = plugin.AnyLevel | plugin.LimitExcept

var (
	realm    = plugin.Text("auth_basic", "REALM | off", "", "Asks for a user and password.").Within(contexts).Guarding()
	userFile = plugin.Text("auth_basic_user_file", "FILE", "",
		"Lines of user:hash, read for each request. Hashes may be apr1, DES, MD5, SHA-256 or SHA-512 crypt, bcrypt, "+
			"{SHA}, {SSHA} or {PLAIN}.").
		Within(contexts)
)

// warnOfHashes names, at load, the users who could never get in.
func warnOfHashes(s *plugin.Statement, file plugin.Template) {
	if file.Constant() {
		path := s.Config().ConfPath(s.Args[0])
		disk.Separate(path)
		users, _ := readUsers(path) // as in nginx, it may come later
		for user, hash := range entries(users) {
			if !known(hash) {
				s.Config().Warnf(s.Position, "user %q: %v", user, errScheme)
			}
		}
	}
}

func readUsers(path string) (string, error) {
	return disk.Call(path, disk.Usual, func() (string, error) { return nginxconf.ReadText(path) }, nil)
}

type authenticator struct {
	config      plugin.Config
	realm, file plugin.Template
}

var quoted = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func (g *authenticator) check(r plugin.Request) plugin.Outcome {
	realm := string(g.realm.Eval(r))
	if realm == "off" {
		return plugin.Next()
	}
	if user, password, given := httpmsg.BasicAuth(r.Header()); given {
		path := g.config.ConfPath(string(g.file.Eval(r)))
		users, err := readUsers(path)
		if errors.Is(err, disk.ErrHung) { // no fallback, which could show what the password protects
			r.Logf(plugin.Crit, "reading %q: %v", path, err)
			return plugin.Status(http.StatusServiceUnavailable)
		}
		if err != nil {
			r.Logf(plugin.Error, "%v", err)
			if errors.Is(err, fs.ErrNotExist) {
				return plugin.Status(http.StatusForbidden)
			}
			return plugin.Status(http.StatusInternalServerError)
		}
		// The words are nginx's, which fail2ban looks for.
		err = verify(users, string(user), password)
		switch {
		case err == nil:
			return plugin.Allow()
		case errors.Is(err, errNoUser):
			r.Logf(plugin.Error, "user %q was not found in %q", user, path)
		default:
			r.Logf(plugin.Error, "user %q: %v", user, err)
		}
	}
	r.Response().Header.Set("WWW-Authenticate", []byte(`Basic realm="`+quoted.Replace(realm)+`"`))
	return plugin.Status(http.StatusUnauthorized)
}

// hashesChecked has a file read once, however many blocks inherit it.
var hashesChecked = modapi.NewPerKey[*plugin.Statement, bool]()
