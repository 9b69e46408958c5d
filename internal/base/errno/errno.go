// Package errno helps with raw system calls: it retries those that a signal interrupts, and words their errors as
// nginx's logs do.
package errno

import (
	"errors"
	"strconv"
	"strings"
	"syscall"
)

// Retry calls f again for as long as it fails with EINTR, as package os does for its own calls. Go preempts
// goroutines with a signal, and some file systems, such as FUSE and NFS, let that interrupt a call.
func Retry[T any](f func() (T, error)) (T, error) {
	for {
		result, err := f()
		if err != syscall.EINTR { //nolint:errorlint // never wrapped
			return result, err
		}
	}
}

// Explain words the error of a system call, such as "2: No such file or directory".
func Explain(err error) string {
	number, isNumber := errors.AsType[syscall.Errno](err)
	if !isNumber {
		return err.Error()
	}
	text := number.Error()
	return strconv.Itoa(int(number)) + ": " + strings.ToUpper(text[:1]) + text[1:]
}
