package accesslog

import (
	"cmp"
	"io"
	"time"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/storage/logfile"
	"github.com/edge/edge/plugin"
)

// defaultFlush is the flush time where none is given, so that a rotated log is not left short for long.
const defaultFlush = 5 * time.Second

// newBuffer returns the buffer of an access_log with buffer=. It is flushed before logs are reopened, and at the end.
func newBuffer(c plugin.Config, out io.Writer, size int64, flush time.Duration) *logfile.Buffer {
	b := &logfile.Buffer{
		Out:       out,
		Size:      int(size),
		Delay:     cmp.Or(flush, defaultFlush),
		AfterFunc: c.Clock().AfterFunc,
	}
	modapi.ConfigOf(c).OnReopen(b.Flush)
	c.OnStop(b.Flush)
	return b
}
