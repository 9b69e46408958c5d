package cosocket

import (
	"crypto/tls"
	"errors"
	"time"

	"github.com/edge/edge/internal/transport/tlsconf"
	"github.com/edge/edge/internal/upstream/resolver"
	"github.com/edge/edge/plugin"
)

var (
	connectTimeout = plugin.Duration("lua_socket_connect_timeout", "60s",
		"How long a cosocket may take to connect, and again to shake hands.")
	sendTimeout = plugin.Duration("lua_socket_send_timeout", "60s", "How long a cosocket's peer may take nothing.")
	readTimeout = plugin.Duration("lua_socket_read_timeout", "60s", "How long a cosocket's peer may send nothing.")
	idleTimeout = plugin.Duration("lua_socket_keepalive_timeout", "60s",
		"How long a connection stays in a pool; 0 is for ever.")
	poolSize = plugin.Setting("lua_socket_pool_size", "NUMBER", "30", plugin.ParseNumber,
		"The idle connections of each pool, in each worker.")
	bufferSize = plugin.Size("lua_socket_buffer_size", "4k", "The size that a cosocket's read buffer starts at.")
	logErrors  = plugin.Flag("lua_socket_log_errors", "on", "Log the failures of cosockets.")

	sslProtocols = checked(tlsconf.Protocols("lua_ssl_protocols", plugin.AnyLevel))
	sslCiphers   = plugin.Setting("lua_ssl_ciphers", "LIST", "DEFAULT", tlsconf.ParseCiphers,
		"The ciphers of cosockets up to TLS 1.2, in OpenSSL's syntax.")
	sslDepth = plugin.Setting("lua_ssl_verify_depth", "NUMBER", "1", plugin.ParseNumber,
		"The most certificates between a server's and a trusted one.")
	sslTrusted  = &plugin.Directive[*tlsconf.Authorities]{Spec: trustedFile.Spec, Parse: parseTrusted}
	sslRevoked  = tlsconf.Revocations("lua_ssl_crl", plugin.AnyLevel)
	trustedFile = tlsconf.File("lua_ssl_trusted_certificate", plugin.AnyLevel,
		"The authorities that sslhandshake believes.")
)

// Directives are the settings of sockets.
var Directives = []plugin.Declaration{
	connectTimeout, sendTimeout, readTimeout, idleTimeout, poolSize, bufferSize, logErrors,
	sslProtocols, sslCiphers, sslDepth, sslTrusted, sslRevoked,
	&plugin.Directive[int64]{
		Spec: plugin.Spec{
			Name: "lua_socket_send_lowat", In: plugin.AnyLevel, Args: plugin.Exactly(1), Syntax: "SIZE", NoEffect: true,
			Help: "Linux has no such socket option.",
		},
		Parse: func(s *plugin.Statement) (int64, error) { return plugin.ParseSize(s.Args[0]) },
	},
	&plugin.Directive[struct{}]{Spec: plugin.Spec{
		Name: "lua_ssl_conf_command", In: plugin.AnyLevel, Args: plugin.AtLeast(1),
		Refusal: "edge does not use OpenSSL; use lua_ssl_protocols and lua_ssl_ciphers",
	}},
}

// checked has the versions checked at load, though only a script's first socket reads them.
func checked(d *plugin.Directive[[]uint16]) *plugin.Directive[[]uint16] {
	parse := d.Parse
	d.Parse = func(s *plugin.Statement) ([]uint16, error) {
		s.Config().AfterParse(func() error {
			_, _, err := tlsconf.Versions(d, s.Block)
			return err
		})
		return parse(s)
	}
	return d
}

func parseTrusted(s *plugin.Statement) (*tlsconf.Authorities, error) {
	text, err := trustedFile.Parse(s)
	roots := tlsconf.ParseAuthorities(text)
	if err == nil && roots == nil {
		err = errors.New("the file holds no certificate in PEM")
	}
	return roots, err
}

type timeouts struct{ connect, send, read time.Duration }

// settings are the directives of one block.
type settings struct {
	timeouts
	idle       time.Duration
	poolSize   int
	bufferSize int
	logErrors  bool

	resolver       *resolver.Resolver
	resolveTimeout time.Duration

	tls   *tls.Config
	trust tlsconf.Trust
}

func (n *network) settingsOf(b plugin.Block) *settings {
	if known := n.settings[b]; known != nil {
		return known
	}
	oldest, newest, _ := tlsconf.Versions(sslProtocols, b) // checked at load
	n.settings[b] = &settings{
		timeouts: timeouts{connectTimeout.Get(b), sendTimeout.Get(b), readTimeout.Get(b)},
		idle:     idleTimeout.Get(b), poolSize: poolSize.Get(b), logErrors: logErrors.Get(b),
		bufferSize: int(min(max(bufferSize.Get(b), 1), maxKeptBuffer)),
		resolver:   resolver.Directive.Get(b), resolveTimeout: resolver.Timeout.Get(b),
		tls: &tls.Config{
			MinVersion: oldest, MaxVersion: newest, CipherSuites: sslCiphers.Get(b), Time: n.clock.Now,
			InsecureSkipVerify: true, // the script chooses what to check; see verify
		},
		trust: tlsconf.Trust{Roots: sslTrusted.Get(b), Depth: sslDepth.Get(b), Revoked: sslRevoked.Get(b)},
	}
	return n.settings[b]
}
