// Package authbasic asks for a user and password.
package authbasic

import (
	"errors"
	"io/fs"
	"net/http"
	"strings"

	"github.com/edge/edge/internal/nginxconf"
	"github.com/edge/edge/internal/wire"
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
		if file := userFile.Get(b); file != nil {
			chain.Use(plugin.Access, (&guard{b.Config(), name, file}).check)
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
		"Lines of user:hash, read for each request. Hashes may be apr1, MD5, SHA-256 or SHA-512 crypt, bcrypt, {SHA}, {SSHA} or {PLAIN}.").
		Within(contexts)
)

type guard struct {
	config      plugin.Config
	realm, file plugin.Template
}

var quoted = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func (g *guard) check(r plugin.Request) plugin.Outcome {
	realm := string(g.realm.Eval(r))
	if realm == "off" {
		return plugin.Next()
	}
	if user, password, given := wire.BasicAuth(r.Header()); given {
		users, err := nginxconf.ReadText(g.config.ConfPath(string(g.file.Eval(r))))
		if err != nil {
			if r.Logf(plugin.Error, "%v", err); errors.Is(err, fs.ErrNotExist) {
				return plugin.Status(http.StatusForbidden)
			}
			return plugin.Status(http.StatusInternalServerError)
		}
		if err = verify(users, string(user), password); err == nil {
			return plugin.Allow()
		}
		r.Logf(plugin.Error, "user %q: %v", user, err)
	}
	r.Response().Header.Set("WWW-Authenticate", []byte(`Basic realm="`+quoted.Replace(realm)+`"`))
	return plugin.Status(http.StatusUnauthorized)
}
