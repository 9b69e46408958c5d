package nginxconf

import (
	"fmt"
	"io"
	"os"
	"strings"
)

const maxFileSize = 64 << 20

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// ReadText reads a file that a person wrote: without its byte-order mark, and with "\n" line ends.
func ReadText(path string) (string, error) {
	file, err := os.Open(path)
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
