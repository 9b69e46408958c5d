package redis

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/redis/rueidis"
	"golang.org/x/sync/semaphore"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/plugin"
)

// Stores holds what the store directive declares.
var Stores = &plugin.Names[*Store]{Kind: "store"}

// Directive is store.
var Directive = &plugin.Directive[*Store]{
	Spec: plugin.Spec{
		Name: "store", In: plugin.HTTP, Args: plugin.AtLeast(2), Repeat: true,
		Syntax: "NAME URL [timeout=50ms] [on_error=local|allow|deny] [nodes=1] [prefix=edge] [password_file=FILE] " +
			"[ca=FILE] [cert=FILE key=FILE]",
		Help: "Declares a Redis that the nodes share: one server, a Cluster, or the master that Sentinels name.",
	},
	Parse: parse,
}

// target is all that decides where a conn goes. A reload that changes none of it keeps the connections.
type target struct{ url, prefix, password, ca, cert, key string }

func parse(s *plugin.Statement) (*Store, error) {
	c := s.Config()
	if strings.Contains(s.Args[0], "://") {
		return nil, errors.New("its name must come before the URL")
	}
	store := &Store{Name: s.Args[0], Timeout: 50 * time.Millisecond, defaultNodes: 1}
	to := target{url: s.Args[1], prefix: "edge"}
	if slices.ContainsFunc(s.Args[2:], func(arg string) bool {
		return strings.Contains(arg, "://") || strings.HasPrefix(arg, "password=")
	}) {
		return nil, errors.New("it takes one URL, which holds the password and any other servers: " +
			"redis://:PASSWORD@HOST:PORT?addr=HOST:PORT")
	}
	content := func(path string) (string, error) {
		data, err := c.ReadSecret(c.ConfPath(path))
		return string(data), err
	}
	err := plugin.Params{
		"timeout=": plugin.Into(&store.Timeout, plugin.ParseDuration),
		"on_error=": plugin.Into(&store.OnError,
			plugin.OneOf(map[string]OnError{"local": Local, "allow": Allow, "deny": Deny})),
		"nodes=":         plugin.Into(&store.defaultNodes, plugin.NumberIn(1, 100_000)),
		"prefix=":        plugin.Into(&to.prefix, plugin.ParseText),
		"password_file=": plugin.Into(&to.password, content),
		"ca=":            plugin.Into(&to.ca, content),
		"cert=":          plugin.Into(&to.cert, content),
		"key=":           plugin.Into(&to.key, content),
	}.Parse(s.Args[2:])
	switch {
	case err != nil:
		return nil, err
	case store.Timeout <= 0:
		return nil, errors.New("timeout= must be more than 0")
	case to.prefix == "" || strings.ContainsAny(to.prefix, `{}*?[]\`):
		return nil, errors.New(`prefix= must be text without any of {}*?[]\`)
	}
	options, err := to.options()
	if err != nil {
		return nil, err
	}
	store.Prefix = to.prefix + ":" + format + ":"
	store.conn = plugin.Keep(c, "store "+store.Name, func(old *conn) *conn {
		if old != nil && old.target == to {
			return old
		}
		return &conn{
			target: to, options: options, clock: c.Clock(), dialer: c.Dialer(),
			transfers: semaphore.NewWeighted(transferWindow),
		}
	})
	c.OnStart(func() error {
		store.prepare(c)
		return nil
	})
	modapi.ConfigOf(c).OnCommit(func() { store.commit(c) })
	return store, Stores.Define(c, store.Name, store)
}

var urlParameters = []string{
	"addr", "master_set", "sentinel_username", "sentinel_password", "db", "protocol", "skip_verify",
}

// options quotes nothing of the URL in its errors, since any part of a malformed one may be the password.
func (to target) options() (rueidis.ClientOption, error) {
	o, err := rueidis.ParseURL(to.url)
	if err != nil || !strings.HasPrefix(to.url, "redis") || !strings.Contains(to.url, "://") ||
		strings.ContainsAny(to.url, "#,") {
		return o, errors.New("invalid URL, expected redis://[[USER]:PASSWORD@]HOST[:PORT][/DB], " +
			"or rediss:// for TLS, with ?addr=HOST:PORT for more servers; percent-encode a password's punctuation")
	}
	parsed, _ := url.Parse(to.url)
	query, err := url.ParseQuery(parsed.RawQuery)
	for name := range query {
		if !slices.Contains(urlParameters, name) {
			err = errors.ErrUnsupported
		}
	}
	if err != nil {
		return o, fmt.Errorf("the URL's query may have only %s", strings.Join(urlParameters, ", "))
	}
	o.Password = cmp.Or(strings.Trim(to.password, "\ufeff\r\n"), o.Password)
	o.Sentinel.Username = query.Get("sentinel_username")
	o.Sentinel.Password = cmp.Or(query.Get("sentinel_password"), o.Password)
	o.Sentinel.TLSConfig = o.TLSConfig
	return o, to.secure(o.TLSConfig)
}

func (to target) secure(config *tls.Config) error {
	if config == nil && to.ca+to.cert+to.key != "" {
		return errors.New("ca=, cert= and key= need a rediss:// URL")
	}
	if to.ca != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(to.ca)) {
			return errors.New("the file of ca= has no certificate")
		}
	}
	if to.cert+to.key == "" {
		return nil
	}
	pair, err := tls.X509KeyPair([]byte(to.cert), []byte(to.key))
	config.Certificates = []tls.Certificate{pair}
	return err
}
