package ranges

import (
	"bytes"
	"io"
	"os"

	"github.com/edge/edge/internal/base/disk"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/plugin"
)

// maxGathered bounds the ranges that are held in memory. A request for more gets the whole body.
const maxGathered = 1 << 20

func mayGather(r plugin.Request, total int64) bool {
	return total <= maxGathered && !modapi.ConfigOf(r.Block().Config()).Memory().Short()
}

// bufferedRangeWriter is for spans that overlap or go backwards. The body passes once, so it holds them until the end.
type bufferedRangeWriter struct {
	*rangeWriter
	parts [][]byte
}

func (g *bufferedRangeWriter) gather(source io.ReaderAt, length int64) error {
	start := g.offset
	g.offset += length
	for i, s := range g.spans {
		from := max(s.start, start)
		to := min(s.end, g.offset)
		if from < to {
			piece := make([]byte, to-from)
			if _, err := source.ReadAt(piece, from-start); err != nil {
				return err
			}
			g.parts[i] = append(g.parts[i], piece...)
		}
	}
	return nil
}

func (g *bufferedRangeWriter) Write(p []byte) (int, error) {
	return len(p), g.gather(bytes.NewReader(p), int64(len(p)))
}

func (g *bufferedRangeWriter) WriteFile(f *os.File, offset, length int64) error {
	return g.gather(disk.Section(f, offset, length), length)
}

func (g *bufferedRangeWriter) Close() error {
	for i, s := range g.spans {
		_, _ = g.BodyWriter.Write(s.heading) // Close reports a failure
		_, _ = g.BodyWriter.Write(g.parts[i])
	}
	return g.rangeWriter.Close()
}
