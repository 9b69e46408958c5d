// Package hostnames matches a host against exact and wildcard names, in nginx's order.
//
// A [Table] holds the names, as for server_name. [FromHeader] gets the host from a Host header.
package hostnames

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
)

// ErrConflict is the error for a name that is already in the table.
var ErrConflict = errors.New("conflicting name")

// Table maps names to values. The zero value is empty.
type Table[T any] struct {
	exact    map[string]T
	suffixes map[string]T // ".shop.test" for "*.shop.test"
	prefixes map[string]T // "www." for "www.*"
}

// Add takes "shop.test", "*.shop.test", "www.*", or ".shop.test" for the first two together.
func (t *Table[T]) Add(name string, value T) error {
	name = strings.ToLower(name)
	stars := strings.Count(name, "*")
	switch {
	case strings.Contains(name, ".."):
	case stars == 0 && len(name) > 1 && name[0] == '.':
		return errors.Join(put(&t.exact, name[1:], value), put(&t.suffixes, name, value))
	case stars == 0:
		return t.AddExact(name, value)
	case stars == 1 && len(name) > 2 && strings.HasPrefix(name, "*."):
		return put(&t.suffixes, name[1:], value)
	case stars == 1 && len(name) > 2 && strings.HasSuffix(name, ".*"):
		return put(&t.prefixes, name[:len(name)-1], value)
	}
	return fmt.Errorf("invalid name or wildcard %q", name)
}

// AddExact adds a name in which "*" and "." mean nothing.
func (t *Table[T]) AddExact(name string, value T) error {
	return put(&t.exact, string(AppendLower(nil, []byte(name))), value)
}

func put[T any](m *map[string]T, key string, value T) error {
	if _, taken := (*m)[key]; taken {
		return ErrConflict
	}
	if *m == nil {
		*m = map[string]T{}
	}
	(*m)[key] = value
	return nil
}

// Find takes a host in lower case. An exact name wins, then the longest
// leading wildcard, then the longest trailing one.
func (t *Table[T]) Find(host []byte) (value T, found bool) {
	value, found = t.exact[string(host)]
	if found {
		return value, true
	}
	for i := 0; t.suffixes != nil && i < len(host); i++ {
		if host[i] == '.' {
			value, found = t.suffixes[string(host[i:])]
			if found {
				return value, true
			}
		}
	}
	for i := len(host) - 1; t.prefixes != nil && i > 0; i-- {
		if host[i] == '.' {
			value, found = t.prefixes[string(host[:i+1])]
			if found {
				return value, true
			}
		}
	}
	return value, false
}

// AppendLower appends text with its ASCII letters in lower case, and other bytes untouched.
func AppendLower(dst, text []byte) []byte {
	for _, c := range text {
		if c >= 'A' && c <= 'Z' {
			c += 'a' - 'A'
		}
		dst = append(dst, c)
	}
	return dst
}

// FromHeader strips the port and a final dot from a Host header; nil if it is malformed.
func FromHeader(header []byte) []byte {
	for i, c := range header {
		if c <= ' ' || c == 0x7f || c == '/' || c == '.' && i > 0 && header[i-1] == '.' {
			return nil
		}
	}
	host := header
	if end := bytes.IndexByte(host, ']'); end > 0 && host[0] == '[' {
		host = host[:end+1]
	} else if end := bytes.IndexByte(host, ':'); end >= 0 {
		host = host[:end]
	}
	host = bytes.TrimSuffix(host, []byte("."))
	if len(host) == 0 {
		return nil
	}
	return host
}
