package edge

import (
	"errors"
	"os"
	"strings"

	"github.com/edge/edge/internal/text/hostnames"
	"github.com/edge/edge/internal/transport/http1"
	"github.com/edge/edge/plugin"
)

var routeDirectives = []plugin.Declaration{
	serverBlock, listenDirective, serverName, locationBlock, internal, limitExcept, stubStatus, handlerPass,
}

// host is a server block.
type host struct {
	*block
	name []byte // $server_name

	headLimits   http1.Limits
	underscores  bool
	dropInvalid  bool
	mergeSlashes bool
	http2        bool
	tls          hostTLS
}

var serverBlock = &plugin.Directive[*host]{
	Spec: plugin.Spec{
		Name: "server", In: plugin.HTTP, Body: plugin.BlockBody, Opens: plugin.Server, Repeat: true,
		Help: "Holds one site, chosen by listen and server_name.",
	},
	Parse: func(s *plugin.Statement) (*host, error) {
		h := &host{block: s.Inner.(*block)}
		s.Config().AfterParse(h.readSettings)
		return h, nil
	},
}

func (h *host) readSettings() error {
	h.name = []byte(serverName.Get(h.block)[0].text)
	if len(h.name) > 0 && h.name[0] == '.' {
		h.name = h.name[1:]
	}
	h.headLimits = largeClientHeaderBuffers.Get(h.block)
	if first := int(min(clientHeaderBufferSize.Get(h.block), http1.MaxHead)); first > h.headLimits.MaxLine {
		h.headLimits.MaxLine = first
		h.headLimits.MaxHead = min(first+h.headLimits.MaxHead, http1.MaxHead)
	}
	h.headLimits.Timeout = clientHeaderTimeout.Get(h.block)
	h.underscores = underscoresInHeaders.Get(h.block)
	h.dropInvalid = ignoreInvalidHeaders.Get(h.block)
	h.mergeSlashes = mergeSlashes.Get(h.block)
	return h.readTLSSettings()
}

type hostName struct {
	text   string
	regexp plugin.Regexp
	at     plugin.Position
}

var serverName = &plugin.Directive[[]hostName]{
	Spec: plugin.Spec{
		Name: "server_name", In: plugin.Server, Args: plugin.AtLeast(1), Repeat: true,
		Syntax: "NAME…", Default: `""`,
		Help: "The hosts that this server answers for: exact, with a leading or trailing *, or a ~regex.",
	},
	Parse: func(s *plugin.Statement) (names []hostName, err error) {
		for _, arg := range s.Args {
			name := hostName{text: strings.ToLower(arg), at: s.Position}
			if expression, ok := strings.CutPrefix(arg, "~"); ok {
				name.text = arg
				name.regexp, err = s.Config().Regexp(expression, true)
			} else if name.text == "$hostname" {
				name.text, err = os.Hostname()
			}
			if err != nil {
				return nil, err
			}
			names = append(names, name)
		}
		return names, nil
	},
}

// hosts is the servers that share one address.
type hosts struct {
	defaultHost *host
	hasDefault  bool
	members     int
	protocols   // that any of them asks for
	names       hostnames.Table[*host]
	regexps     []hostRegexp
}

type hostRegexp struct {
	plugin.Regexp
	host *host
}

func (hs *hosts) add(h *host, l listen) error {
	switch {
	case l.isDefault && hs.hasDefault:
		return l.at.Errorf("a duplicate default server for %s", l.address.Name)
	case l.isDefault || hs.defaultHost == nil:
		hs.defaultHost = h
		hs.hasDefault = l.isDefault
	}
	hs.members++
	hs.protocols = protocols{hs.ssl || l.ssl, hs.http2 || l.http2, hs.proxyProtocol || l.proxyProtocol}
	for _, names := range serverName.All(h.block) {
		for _, name := range names {
			if name.regexp != nil {
				hs.regexps = append(hs.regexps, hostRegexp{name.regexp, h})
			} else if err := hs.names.Add(name.text, h); errors.Is(err, hostnames.ErrConflict) {
				h.config.Warnf(h.opener.Position, "conflicting server name %q on %s, ignored",
					name.text, l.address.Name)
			} else if err != nil {
				return name.at.Errorf("%w", err)
			}
		}
	}
	return nil
}

func (hs *hosts) find(r *request) *host {
	return hs.search(r.hostName, func(re plugin.Regexp) bool { return re.Match(r, r.hostName) })
}

// findName is find for a name that comes without a request.
func (hs *hosts) findName(name string) *host {
	lower := hostnames.AppendLower(nil, []byte(name))
	return hs.search(lower, func(re plugin.Regexp) bool {
		found, _ := re.(*regexp).compiled.Match(lower) // a match that gives up finds nothing
		return found
	})
}

func (hs *hosts) search(name []byte, matches func(plugin.Regexp) bool) *host {
	if hs.members == 1 && hs.regexps == nil {
		return hs.defaultHost
	}
	if h, found := hs.names.Find(name); found {
		return h
	}
	for _, candidate := range hs.regexps {
		if len(name) > 0 && matches(candidate.Regexp) {
			return candidate.host
		}
	}
	return hs.defaultHost
}
