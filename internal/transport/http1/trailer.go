package http1

import (
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

var _ httpmsg.TrailerReader = (*worker)(nil)

// RequestTrailer implements [httpmsg.TrailerReader].
func (w *worker) RequestTrailer() []plugin.Field { return w.body.Trailer() }
