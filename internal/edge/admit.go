package edge

import (
	"bytes"
	"net/http"
	stdregexp "regexp"

	"github.com/edge/edge/internal/text/hostnames"
	"github.com/edge/edge/internal/text/uri"
	"github.com/edge/edge/plugin"
)

// admit reads the target and the Host, and picks the server. Whatever the protocol, it refuses what nginx does.
func (r *request) admit(hosts *hosts) plugin.Outcome {
	head := r.head
	if head.Refusal == 0 {
		r.readTarget()
	}
	if head.Refusal == 0 {
		r.host = hosts.find(r)
		if len(r.hostName) == 0 && r.connection.tls != nil {
			r.host = hosts.findName(r.connection.tls.ServerName)
		}
		r.at = r.host.block
		if r.host.dropInvalid {
			r.host.dropInvalidFields(&head.Header)
		}
		if r.method == http.MethodTrace || r.method == http.MethodConnect {
			head.Refuse(http.StatusMethodNotAllowed, "a method that is not allowed")
		}
		r.checkTLS(hosts)
	}
	if head.Refusal != 0 {
		r.Logf(plugin.Info, "client sent %s", head.Problem)
	}
	return plugin.Status(head.Refusal)
}

func (r *request) readTarget() {
	head := r.head
	authority := head.Header.Get("Host")
	name := hostnames.FromHeader(authority)
	if name == nil && (authority != nil || head.Protocol != "HTTP/1.0") {
		head.Refuse(http.StatusBadRequest, "a missing or invalid Host header")
		return
	}
	r.target = head.Target
	if len(r.target) == 0 || r.target[0] != '/' {
		authority, r.target = r.splitAbsolute(r.target)
		name = hostnames.FromHeader(authority)
		if name == nil {
			head.Refuse(http.StatusBadRequest, "an invalid request target")
			return
		}
	}
	r.hostName = hostnames.AppendLower(r.Alloc(len(name)), name)

	path, args := uri.Split(r.target)
	normal, ok := uri.AppendNormal(r.Alloc(len(path)), path, r.host.mergeSlashes)
	if !ok {
		head.Refuse(http.StatusBadRequest, "an invalid path")
	}
	r.uri = normal
	r.args = args
}

var absoluteStart = stdregexp.MustCompile(`^(?i)[a-z][a-z0-9+.-]*://([a-z0-9.-]+|\[[^\]]+\])(:\d*)?$`)

// splitAbsolute takes a target such as "http://shop.test/a?b" apart.
func (r *request) splitAbsolute(target []byte) (authority, rest []byte) {
	scheme, authority, _ := bytes.Cut(target, []byte("://"))
	if end := bytes.IndexAny(authority, "/?"); end >= 0 {
		rest = authority[end:]
		authority = authority[:end]
	}
	if !absoluteStart.Match(target[:min(len(scheme)+len("://")+len(authority), len(target))]) {
		return nil, nil
	}
	if len(rest) == 0 || rest[0] != '/' {
		rest = append(append(r.Alloc(1+len(rest)), '/'), rest...)
	}
	return authority, rest
}

// nameBytes are those that a field's name may have, beside "_".
var nameBytes = func() (allowed [256]bool) {
	for _, c := range "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-" {
		allowed[c] = true
	}
	return allowed
}()

func (h *host) dropInvalidFields(header *plugin.Header) {
	header.DelFunc(func(field plugin.Field) bool {
		for _, c := range field.Name {
			if !nameBytes[c] && (c != '_' || !h.underscores) {
				return true
			}
		}
		return false
	})
}
