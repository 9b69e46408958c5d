package edge

import (
	"context"
	"io"

	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

func (c *config) Compose(
	ctx context.Context, in plugin.Block, method string, target []byte, work func(plugin.Request),
) {
	now := c.Clock().Now()
	server := in.(*block)
	for server.context != plugin.Server {
		server = server.parent
	}
	head := &httpmsg.Head{Method: method, Target: target, Protocol: "HTTP/1.0", Start: now} // which needs no Host
	head.Line = []byte(method + " " + string(target) + " " + head.Protocol)
	r := newRequest(&connection{
		server: c.server, listener: &listener{}, opened: now,
	}, c, head, &sink{output: io.Discard})
	defer r.release()
	r.host = server.opener.Value.(*host)
	r.at = in.(*block)
	r.ctx = ctx
	r.parentMethod = method
	defer r.logPanic()
	r.readTarget()
	work(r)
}
