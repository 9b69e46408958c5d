package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/edge/edge/plugin"
)

func writePIDFile(path string, pid int, open func(path string, flag int) (*os.File, error)) error {
	file, err := open(path, os.O_WRONLY|os.O_CREATE)
	if err == nil {
		_ = file.Truncate(0) // a device cannot be
		_, err = fmt.Fprintln(file, pid)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return fmt.Errorf("writing the pid file: %w", err)
	}
	return nil
}

// writePIDFile uses root's rights, if the process has or had them.
func (p *process) writePIDFile(path string) error {
	if helper := p.helper(); helper != nil {
		_, err := helper.call(helperRequest{Action: pidAction, Path: path}, nil)
		return err
	}
	return writePIDFile(path, os.Getpid(), p.options.Open)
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
