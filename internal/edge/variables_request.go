package edge

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"io"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

func builtin(name, help string, get func(*request) []byte) plugin.Variable {
	return plugin.Variable{Name: name, Help: help, Get: func(r plugin.Request) []byte { return get(r.(*request)) }}
}

func constant(name, help, text string) plugin.Variable {
	value := []byte(text)
	return plugin.Variable{Name: name, Help: help, Get: func(plugin.Request) []byte { return value }}
}

var requestVariables = []plugin.Variable{
	{Name: "uri", Help: "The decoded, normalised path.", Get: plugin.Request.URI},
	{Name: "document_uri", Help: "The same as $uri.", Get: plugin.Request.URI},
	{Name: "args", Help: "The query.", Get: queryString, Set: plugin.Request.SetArgs},
	{Name: "query_string", Help: "The same as $args, but read-only.", Get: queryString},
	{Name: "arg_", Help: "An argument of the query, not decoded.", Family: argument},
	{Name: "cookie_", Help: "A cookie.", Family: cookie},
	{Name: "http_", Help: "A request header.", Family: requestHeader},
	{Name: "content_type", Help: "The request's Content-Type.", Get: requestHeader("content_type")},
	{Name: "request_id", Help: "16 random bytes, in hex.", Get: requestID, Cached: true},
	{Name: "remote_user", Help: "The user of Basic authentication.", Get: remoteUser},
	{Name: "request_body", Help: "The body, if it was read and is held in memory.", Get: requestBody},
	builtin("request_body_file", "The file that holds a long body, once that is read.", requestBodyFile),
	builtin("is_args", `"?" if there is a query.`, func(r *request) []byte {
		return r.text("?")[:min(len(r.args), 1)]
	}),
	builtin("content_length", "The length of the request's body.", func(r *request) []byte {
		if r.body != nil {
			return r.integer(r.bodyLength)
		}
		return r.Header().Get("Content-Length")
	}),
	builtin("request", "The request line.", func(r *request) []byte { return r.head.Line }),
	builtin("request_uri", "The path and query, as sent.", func(r *request) []byte { return r.target }),
	builtin("request_method", "The method; in a subrequest, its parent's.", func(r *request) []byte {
		return r.text(cmp.Or(r.parentMethod, r.method))
	}),
	builtin("server_protocol", "Such as HTTP/1.1.", func(r *request) []byte { return r.text(r.head.Protocol) }),
	builtin("scheme", "http or https.", func(r *request) []byte { return r.text(r.scheme()) }),
	builtin("host", "The request's host without its port, or else $server_name.", func(r *request) []byte {
		if len(r.hostName) == 0 {
			return r.host.name
		}
		return r.hostName
	}),
	builtin("server_name", "The server's first name.", func(r *request) []byte { return r.host.name }),
	builtin("server_addr", "The address that took the connection.", func(r *request) []byte {
		if address := r.connection.listener.address; address.Network == "unix" {
			return r.text("unix:" + address.Name)
		}
		return httpmsg.AppendAddress(r.Alloc(40), r.connection.local.Addr())
	}),
	builtin("server_port", "The port that took the connection.", func(r *request) []byte {
		return r.port(r.connection.local)
	}),
	builtin("remote_addr", "The client's address.", func(r *request) []byte {
		return httpmsg.AppendAddress(r.Alloc(40), r.clientAddr.Addr())
	}),
	builtin("binary_remote_addr", "The client's address, in 4 or 16 bytes.", func(r *request) []byte {
		if !r.clientAddr.IsValid() {
			return r.text("unix:") // an empty key would not be limited
		}
		address, _ := r.clientAddr.Addr().AppendBinary(r.Alloc(16)) // it cannot fail
		return address
	}),
	builtin("remote_port", "The client's port.", func(r *request) []byte { return r.port(r.clientAddr) }),
	builtin("document_root", "The root or alias.", (*request).documentRoot),
	builtin("realpath_root", "$document_root with its links resolved.", func(r *request) []byte {
		dir, _ := filepath.EvalSymlinks(string(r.documentRoot())) // empty if there is no such directory
		return []byte(dir)
	}),
	builtin("request_filename", "The file that the path maps to.", func(r *request) []byte {
		return r.FilePath(r.uri)
	}),
	builtin("connection", "The connection's serial number.", func(r *request) []byte {
		return r.integer(int64(r.connection.serial))
	}),
	builtin("connection_requests", "The number of this request on its connection.", func(r *request) []byte {
		return r.integer(r.number)
	}),
	builtin("hostname", "The machine's name.", func(r *request) []byte { return r.text(machineName) }),
	constant("pid", "The process id.", pid),
	constant("nginx_version", "The version of nginx that edge follows.", "1.22.1"),
}

var machineName, _ = os.Hostname()

func (r *request) port(address netip.AddrPort) []byte {
	if address.Port() == 0 {
		return r.Alloc(0)
	}
	return r.integer(int64(address.Port()))
}

func queryString(r plugin.Request) []byte {
	if len(r.Args()) == 0 {
		return nil
	}
	return r.Args()
}

func argument(name string) plugin.Getter {
	return func(r plugin.Request) []byte {
		for pair := range bytes.SplitSeq(r.Args(), []byte("&")) {
			if len(pair) > len(name) && pair[len(name)] == '=' && httpmsg.Is(pair[:len(name)], name) {
				return pair[len(name)+1:]
			}
		}
		return nil
	}
}

func cookie(name string) plugin.Getter {
	return func(r plugin.Request) []byte {
		for line := range r.Header().Values("Cookie") {
			if value := httpmsg.Cookie(line, name); value != nil {
				return value
			}
		}
		return nil
	}
}

func requestHeader(name string) plugin.Getter {
	// nginx joins the repeats of these two, and gives the first of any other.
	separator := map[string]string{"cookie": "; ", "x_forwarded_for": ", "}[name]
	return func(r plugin.Request) []byte { return httpmsg.FieldVariable(r.Header(), name, separator) }
}

func requestID(r plugin.Request) []byte {
	var id [16]byte
	rand.Read(id[:])
	return hex.AppendEncode(r.Alloc(32), id[:])
}

func remoteUser(r plugin.Request) []byte {
	user, _, _ := httpmsg.BasicAuth(r.Header())
	return user
}

func requestBody(from plugin.Request) []byte {
	r := from.(*request)
	if r.body == nil || r.bodyLength >= r.at.settings.bodyMemory*5/4 { // nginx stretches its buffer that far
		return nil
	}
	body, err := io.ReadAll(r.Body())
	if err != nil {
		panic(err) // a part must not be judged or passed on as the whole
	}
	return body
}
