package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/edge/edge/plugin"
)

func writePIDFile(path string) error {
	text := []byte(strconv.Itoa(os.Getpid()) + "\n")
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, text, 0o644)); err != nil {
		return fmt.Errorf("writing the pid file: %w", err)
	}
	return nil
}

func readPIDFile(path string) (int, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return 0, fmt.Errorf("is edge running? %w", err)
	}
	pid, err := plugin.NumberIn(1, 1<<30)(strings.TrimSpace(string(text)))
	if err != nil {
		return 0, fmt.Errorf("%s holds no process id", path)
	}
	return pid, nil
}

// removePIDFile leaves a file that a successor has written meanwhile, and a device such as /dev/null.
func removePIDFile(path string, pid int) {
	if found, err := readPIDFile(path); err == nil && found == pid {
		_ = os.Remove(path) // after "user", only the privileged helper may be able to
	}
}
