package edge

import (
	"bytes"
	"context"
	"sync"

	"github.com/edge/edge/plugin"
)

func (r *request) Detach(ctx context.Context, work func(plugin.Request)) {
	clone := r.fork(plugin.Subrequest{Method: r.method, WithBody: r.body != nil, Background: true})
	clone.ctx = ctx
	run := func() {
		defer clone.release()
		defer clone.logPanic()
		work(clone)
	}
	// A body may be large, so it is shared, and keeps its owner from ending.
	if r.body != nil {
		if r.children == nil {
			r.children = new(sync.WaitGroup)
		}
		r.children.Go(run)
		return
	}
	clone.ownMemory()
	r.config.Go(func(context.Context) { run() })
}

// ownMemory copies the bytes that a fork shares with its parent.
func (r *request) ownMemory() {
	own := func(text []byte) []byte {
		if len(text) == 0 {
			return bytes.Clone(text) // nil and empty differ
		}
		return append(r.Alloc(len(text)), text...)
	}
	for _, text := range []*[]byte{&r.head.Line, &r.target, &r.uri, &r.args, &r.hostName, &r.captures.subject} {
		*text = own(*text)
	}
	for _, fields := range [][]plugin.Field{r.Header().Fields(), r.sent.Fields()} {
		for i, f := range fields {
			fields[i] = plugin.Field{Name: own(f.Name), Value: own(f.Value)}
		}
	}
	r.copyValues(r, own)
}
