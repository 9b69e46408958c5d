package logparse

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"regexp"
	"time"
)

// shapes holds the variables whose values can be told from others.
var shapes = map[string]func([]byte) bool{
	"time_local":   func(v []byte) bool { return len(v) == len(localLayout) },
	"time_iso8601": func(v []byte) bool { return len(v) >= len("2006-01-02T15:04:05Z") && v[10] == 'T' },
	"request_uri":  isPath, "uri": isPath, "document_uri": isPath,
	"request_method": isWord, "remote_addr": isWord, "scheme": isWord, "host": isWord,
	"status": isNumber, "msec": isNumber, "request_time": isNumber, "server_port": isNumber,
	"body_bytes_sent": isNumber, "bytes_sent": isNumber, "request_length": isNumber,
	"upstream_response_time": isList, "upstream_connect_time": isList, "upstream_header_time": isList,
	"upstream_status": isList, "upstream_addr": isList, "http_x_forwarded_for": isList,
}

func isAbsent(v []byte) bool { return len(v) == 0 || len(v) == 1 && v[0] == '-' }
func isPath(v []byte) bool   { return isAbsent(v) || v[0] == '/' || v[0] == '*' }
func isWord(v []byte) bool   { return bytes.IndexByte(v, ' ') < 0 }

// isList reports whether v is not cut off at one of the separators that nginx puts between tries.
func isList(v []byte) bool {
	return !bytes.HasSuffix(v, []byte(",")) && !bytes.HasSuffix(v, []byte(" :")) && !bytes.HasPrefix(v, []byte(": "))
}

func isNumber(v []byte) bool {
	for _, c := range v {
		if c-'0' > 9 && c != '.' {
			return isAbsent(v)
		}
	}
	return true
}

// seconds reads a decimal number as that many.
func seconds(v []byte) (d time.Duration, ok bool) {
	const most = 9e9
	point := 0
	for ; point < len(v) && v[point] != '.'; point++ {
		d = d*10 + time.Duration(v[point]-'0')
		if v[point]-'0' > 9 || d > most {
			return 0, false
		}
	}
	d *= time.Second
	for i, unit := point+1, time.Second/10; i < len(v); i, unit = i+1, unit/10 {
		d += unit * time.Duration(v[i]-'0')
		if v[i]-'0' > 9 {
			return 0, false
		}
	}
	return d, point > 0
}

// lastAttempt returns the end of a list such as "502, 200 : 200".
func lastAttempt(v []byte) []byte { return v[bytes.LastIndexByte(v, ' ')+1:] }

const localLayout = "02/Jan/2006:15:04:05 -0700"

var escapes = map[string]*regexp.Regexp{
	"default": regexp.MustCompile(`(\\x[0-9A-Fa-f]{2})+`),
	"json":    regexp.MustCompile(`(\\u[0-9A-Fa-f]{4}|\\["\\/bfnrt])+`),
}

// unescape undoes a format's escaping in place, which never needs more room, and returns the new length.
func unescape(v []byte, escape string) int {
	return copy(v, escapes[escape].ReplaceAllFunc(v, func(run []byte) []byte {
		if escape == "default" {
			plain, _ := hex.AppendDecode(nil, bytes.ReplaceAll(run, []byte(`\x`), nil)) // the pattern has checked it
			return plain
		}
		var text string
		_ = json.Unmarshal([]byte(`"`+string(run)+`"`), &text) // likewise
		return []byte(text)
	}))
}
