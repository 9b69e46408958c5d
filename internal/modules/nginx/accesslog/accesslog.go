// Package accesslog is access_log and log_format. Each access_log is a handler in the Log phase that writes one line
// for a request: to a file, to syslog, or through a buffer and gzip.
package accesslog

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/edge/edge/internal/storage/logfile"
	"github.com/edge/edge/internal/text/escape"
	"github.com/edge/edge/plugin"
)

// Module is nginx's log module.
var Module = plugin.Module{
	Name:       "accesslog",
	Directives: []plugin.Declaration{logFormat, accessLog},
	Setup: func(c plugin.Config) error {
		line, err := (&plugin.Statement{Block: c.Main()}).Template(combined)
		return errors.Join(err, formats.Define(c, "combined", format{line, escapes["default"]}))
	},
	Build: func(b plugin.Block, chain plugin.Chain) error {
		logs := accessLog.All(b)
		if slices.Contains(logs, nil) {
			return nil
		}
		for _, l := range logs {
			if err := l.open(b.Config()); err != nil {
				return err
			}
			chain.Use(plugin.Log, l.write)
		}
		return nil
	},
}

const combined = `$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent "$http_referer" ` +
	`"$http_user_agent"`

type format struct {
	line   plugin.Template
	escape func(dst, value []byte) []byte
}

var formats = &plugin.Names[format]{Kind: "log format"}

var escapes = map[string]func(dst, value []byte) []byte{
	"default": func(dst, value []byte) []byte {
		if value == nil {
			return append(dst, '-')
		}
		return escape.LogField(dst, value)
	},
	"json": escape.JSON,
	"none": escape.None,
}

var logFormat = &plugin.Directive[format]{
	Spec: plugin.Spec{
		Name: "log_format", In: plugin.HTTP, Args: plugin.AtLeast(2), Repeat: true,
		Syntax: "NAME [escape=default | json | none] TEXT…", Help: "Names a format for access_log.",
	},
	Parse: func(s *plugin.Statement) (f format, err error) {
		texts := s.Args[1:]
		how := "default"
		if name, ok := strings.CutPrefix(texts[0], "escape="); ok {
			texts = texts[1:]
			how = name
		}
		f.escape, err = plugin.OneOf(escapes)(how)
		if err != nil {
			return f, err
		}
		parts, err := s.Templates(texts)
		if err != nil {
			return f, err
		}
		f.line = slices.Concat(parts...)
		return f, formats.Define(s.Config(), s.Args[0], f)
	},
}

// log is one access_log; nil is "off".
type log struct {
	at           plugin.Position
	path         string
	variablePath plugin.Template
	format       format
	condition    plugin.Template
	buffer       int64
	gzip         int // the level; 0 is none
	flush        time.Duration
	out          io.Writer
	named        logfile.NamedFiles // in its place, with variablePath
}

var accessLog = &plugin.Directive[*log]{
	Spec: plugin.Spec{
		Name: "access_log", In: plugin.AnyLevel | plugin.LocationIf | plugin.LimitExcept, Args: plugin.AtLeast(1),
		Repeat:  true,
		Syntax:  "FILE | syslog:PARAMETERS [FORMAT [buffer=SIZE] [gzip[=LEVEL]] [flush=TIME] [if=CONDITION]] | off",
		Default: "logs/access.log combined",
		Help: "Logs each request that ends in this block. " +
			"For syslog, it takes error_log's parameters and severity=.",
	},
	Parse: func(s *plugin.Statement) (*log, error) {
		if s.Args[0] == "off" {
			return nil, plugin.Params{}.Parse(s.Args[1:])
		}
		l := &log{at: s.Position, path: s.Args[0]}
		name := "combined"
		if len(s.Args) > 1 {
			name = s.Args[1]
		}
		formats.Bind(s, name, &l.format)
		err := plugin.Params{
			"buffer=": plugin.Into(&l.buffer, plugin.ParseSize),
			"flush=":  plugin.Into(&l.flush, plugin.ParseDuration),
			"gzip=":   plugin.Into(&l.gzip, plugin.NumberIn(1, 9)),
			"gzip": func(string) error {
				l.gzip = 1
				return nil
			},
			"if=": plugin.Into(&l.condition, s.Template),
		}.Parse(s.Args[min(len(s.Args), 2):])
		if l.gzip > 0 {
			l.buffer = cmp.Or(l.buffer, 64<<10)
		}
		if err == nil && l.buffer > 0 && strings.HasPrefix(l.path, "syslog:") {
			err = errors.New("logs to syslog cannot be buffered")
		}
		if err == nil && l.flush > 0 && l.buffer == 0 {
			err = errors.New("flush= needs buffer=")
		}
		if err == nil && strings.Contains(l.path, "$") {
			l.variablePath, err = s.Template(l.path)
			if l.buffer > 0 {
				err = errors.New("a buffered log cannot have variables in its path")
			}
		}
		return l, err
	},
}

// open waits for a block that uses the log, so that an unused default makes no file.
func (l *log) open(c plugin.Config) (err error) {
	if l.out != nil || l.named.Queue != nil {
		return nil
	}
	if l.variablePath != nil {
		l.named = logfile.NewNamedFiles(l.path)
		l.named.ReportTo(func(message string) { c.Logf(plugin.Alert, "%s", message) })
		c.OnStop(func() { l.named.End(io.Discard) })
		return nil
	}
	l.out, err = c.LogFile(l.at, l.path)
	if err == nil && l.buffer > 0 {
		if l.gzip > 0 {
			l.out = &compressor{out: l.out, level: l.gzip}
		}
		l.out = newBuffer(c, l.out, l.buffer, l.flush)
	}
	return err
}

func (l *log) write(r plugin.Request) plugin.Outcome {
	if l.condition == nil || l.condition.True(r) {
		line := l.format.line.Append(r.Alloc(1024), r, l.format.escape)
		l.emit(r, append(line, '\n'))
	}
	return plugin.Next()
}

func (l *log) emit(r plugin.Request, line []byte) {
	if l.variablePath == nil {
		_, _ = l.out.Write(line) // a log reports what it loses
		return
	}
	// A value is one name: it can make no directory level, and so cannot leave the log's directory.
	path := l.variablePath.Append(nil, r, func(dst, value []byte) []byte {
		if string(value) == ".." {
			value = []byte("-")
		}
		return append(dst, bytes.ReplaceAll(value, []byte("/"), []byte("%2F"))...)
	})
	l.named.Append(r.Block().Config().Path(string(path)), line)
}
