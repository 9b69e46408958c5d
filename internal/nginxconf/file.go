package nginxconf

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

const maxFileSize = 64 << 20

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// ReadText reads a file that a person wrote: without its byte-order mark, and with "\n" line ends.
func ReadText(path string) (string, error) { return readText(OwnFiles{}, path) }

// Files is where a configuration is read from.
type Files interface {
	Open(path string, flag int) (*os.File, error)
	Glob(pattern string) ([]string, error)
}

// OwnFiles is the [Files] that the process can open by itself.
type OwnFiles struct{}

// Open implements [Files]. A file that is created gets its directories too.
func (OwnFiles) Open(path string, flag int) (*os.File, error) {
	if flag&os.O_CREATE != 0 {
		_ = os.MkdirAll(filepath.Dir(path), 0o755) // opening says what is wrong
	}
	return os.OpenFile(path, flag, 0o644)
}

// Glob implements [Files].
func (OwnFiles) Glob(pattern string) ([]string, error) { return filepath.Glob(pattern) }

func readText(files Files, path string) (string, error) {
	file, err := files.Open(path, os.O_RDONLY)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return "", err
	}
	if len(data) > maxFileSize {
		return "", fmt.Errorf("%s is larger than %d MB", path, maxFileSize>>20)
	}
	return lineEnds.Replace(strings.TrimPrefix(string(data), "\uFEFF")), nil
}
