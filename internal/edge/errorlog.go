package edge

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/modapi/simhook"
	"github.com/edge/edge/internal/storage/logfile"
	"github.com/edge/edge/internal/text/escape"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// maxMessage bounds what one line of the error log holds of its message, and of the request.
const maxMessage = 4096

var pid = strconv.Itoa(os.Getpid())

// debugTopic makes the level debug of nginx's narrower ones.
var debugTopic = strings.NewReplacer("_core", "", "_alloc", "", "_mutex", "", "_event", "", "_http", "")

type logTarget struct {
	out   io.Writer
	level plugin.Level
}

// errorLog is every error_log of one block.
type errorLog []logTarget

var errorLogDirective = &plugin.Directive[logTarget]{
	Spec: plugin.Spec{
		Name: "error_log", In: plugin.Main | plugin.AnyLevel, Args: plugin.Between(1, 2), Repeat: true,
		Syntax: "FILE | stderr | syslog:server=ADDRESS[,facility=NAME][,tag=NAME][,nohostname] [LEVEL]",
		Help:   "Where errors of that level (by default, error) and graver go. Without one, -e says, and else stderr.",
	},
	Parse: func(s *plugin.Statement) (target logTarget, err error) {
		target.level = plugin.Error
		if len(s.Args) == 2 {
			target.level, err = parseLevel(debugTopic.Replace(s.Args[1]))
			if err != nil {
				return target, err
			}
		}
		target.out, err = s.Config().LogFile(s.Position, s.Args[0])
		return target, err
	},
}

func (c *config) newErrorLog(b *block) (errorLog, error) {
	if b.parent != nil && b.own(&errorLogDirective.Spec) == nil && b.parent.settings != nil {
		return b.parent.settings.log, nil
	}
	if targets := errorLogDirective.All(b); targets != nil {
		return targets, nil
	}
	out, err := c.LogFile(plugin.Position{File: "the command line"}, cmp.Or(c.options.ErrorLog, "stderr"))
	return errorLog{{out, plugin.Error}}, err
}

func (c *config) LogFile(at plugin.Position, path string) (io.Writer, error) {
	switch {
	case path == "stderr" || path == "/dev/stderr" || simhook.Of(c) != nil:
		return c.options.Stderr, nil
	case path == "/dev/stdout":
		return c.options.Stdout, nil
	case strings.HasPrefix(path, "syslog:"):
		return c.syslog(at, strings.TrimPrefix(path, "syslog:"))
	case strings.HasPrefix(path, "memory:"):
		return nil, at.Errorf("cannot log to %q; log to a file or to stderr", path)
	}
	path = c.options.path(path)
	name := "log " + path
	isNew := c.kept[name] == nil
	file := plugin.Keep(c, name, func(old *logfile.File) *logfile.File {
		return cmp.Or(old, &logfile.File{
			Path: path, Fallback: c.options.Stderr, Opener: c.options.Open, Report: c.states.reportLogLoss,
		})
	})
	if isNew {
		c.logFiles = append(c.logFiles, file)
		c.report.Logs = append(c.report.Logs, path)
		c.OnStart(func() error {
			open := file.Open
			if c.server.current.Load() == nil {
				open = file.OpenPatiently
			}
			if err := open(); err != nil {
				return at.Errorf("%w", err)
			}
			return nil
		})
	}
	return file, nil
}

// hearOfLogLosses has the logs that outlive a configuration report to the error log of the running one.
func (s *Server) hearOfLogLosses() {
	s.states.reportLogLoss = func(message string) {
		if c := s.current.Load(); c != nil {
			c.Logf(plugin.Alert, "%s", message)
		} else {
			fmt.Fprintf(s.options.Stderr, "edge: [alert] %s\n", message)
		}
	}
	for _, stream := range []io.Writer{s.options.Stdout, s.options.Stderr} {
		if queue, ok := stream.(*logfile.Queue); ok {
			queue.ReportTo(s.states.reportLogLoss)
		}
	}
}

var syslogs = modapi.NewPerKey[string, logfile.Syslog]()

func (c *config) syslog(at plugin.Position, parameters string) (io.Writer, error) {
	if known := syslogs.All(c)[parameters]; known != nil {
		return known, nil
	}
	out, err := logfile.NewSyslog(c, parameters, c.options.Stderr)
	if err != nil {
		return nil, at.Errorf("%w", err)
	}
	syslogs.All(c)[parameters] = out
	return out, nil
}

func (l errorLog) takes(level plugin.Level) bool {
	for _, target := range l {
		if level <= target.level {
			return true
		}
	}
	return false
}

func (l errorLog) write(level plugin.Level, line []byte) {
	line = append(line, '\n')
	for _, target := range l {
		if level > target.level {
			continue
		}
		if syslog, ok := target.out.(*logfile.Syslog); ok {
			syslog.WriteLevel(level, line)
		} else {
			_, _ = target.out.Write(line) // there is nowhere left to report a failure
		}
	}
}

func appendMessage(dst []byte, now time.Time, level plugin.Level, connection uint64, message []byte) []byte {
	dst = append(now.AppendFormat(dst, "2006/01/02 15:04:05"), " ["...)
	dst = append(append(append(append(dst, level.String()...), "] "...), pid...), "#0: "...)
	if connection != 0 {
		dst = append(strconv.AppendUint(append(dst, '*'), connection, 10), ' ')
	}
	return escape.Line(dst, clip(message))
}

func clip(text []byte) []byte { return text[:min(len(text), maxMessage)] }

func (r *request) Logs(level plugin.Level) bool { return r.at.settings.log.takes(level) }

func (r *request) Logf(level plugin.Level, format string, args ...any) {
	if r.Logs(level) {
		r.Log(level, fmt.Appendf(r.Alloc(256), format, args...))
	}
}

func (r *request) Log(level plugin.Level, message []byte) { r.LogUpstream(level, message, nil) }

// LogUpstream is Log for a line about a call to url.
func (r *request) LogUpstream(level plugin.Level, message, url []byte) {
	if !r.Logs(level) {
		return
	}
	line := appendMessage(r.line[:0], r.now(), level, r.connection.serial, r.config.options.expand(message))
	line = httpmsg.AppendAddress(append(line, ", client: "...), r.clientAddr.Addr())
	line = append(append(line, ", server: "...), r.host.name...)
	line = appendDetail(line, "request", r.head.Line)
	line = appendDetail(line, "upstream", url)
	line = appendDetail(line, "host", r.Header().Get("Host"))
	line = appendDetail(line, "referrer", r.Header().Get("Referer"))
	r.line = append(line, 0)[:0] // keeps room for the newline
	r.at.settings.log.write(level, r.line[:len(line)])
}

func appendDetail(line []byte, name string, value []byte) []byte {
	if value == nil {
		return line
	}
	line = append(append(append(line, ", "...), name...), `: "`...)
	return append(escape.LogField(line, clip(value)), '"')
}

func parseLevel(name string) (plugin.Level, error) {
	for level := plugin.Emerg; level <= plugin.Debug; level++ {
		if level.String() == name {
			return level, nil
		}
	}
	return 0, fmt.Errorf("invalid log level %q", name)
}
