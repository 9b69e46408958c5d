package logfile

import (
	"encoding/binary"
	"errors"

	"github.com/edge/edge/internal/base/disk"
)

// NamedFiles is a log whose lines each name their file.
type NamedFiles struct{ *Queue }

// NewNamedFiles takes the name by which reports know the log.
func NewNamedFiles(name string) NamedFiles { return NamedFiles{NewLineByLine(name, appender{})} }

// Append adds a line to the file at path.
func (n NamedFiles) Append(path string, line []byte) {
	record := binary.BigEndian.AppendUint32(make([]byte, 0, 4+len(path)+len(line)), uint32(len(path)))
	n.WriteLines(append(append(record, path...), line...), 1)
}

// appender takes the records that Append makes.
type appender struct{}

func (appender) Write(record []byte) (int, error) {
	lineAt := 4 + binary.BigEndian.Uint32(record)
	file, err := disk.OpenFile(string(record[4:lineAt]), Append, 0o644)
	if err != nil {
		return 0, err
	}
	_, err = file.Write(record[lineAt:])
	return len(record), errors.Join(err, file.Close())
}
