package logfile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/edge/edge/plugin"
)

const (
	syslogLine    = 16 << 10
	syslogTimeout = time.Second
)

// The positions are the protocol's numbers.
var (
	facilities = strings.Fields(`kern user mail daemon auth intern lpr news uucp clock authpriv ftp ntp audit alert cron
		local0 local1 local2 local3 local4 local5 local6 local7`)
	severities = strings.Fields("emerg alert crit error warn notice info debug")
)

// Syslog sends each line as a datagram, in the form of RFC 3164. No request waits for its line.
type Syslog struct {
	config             plugin.Config
	network, address   string
	facility, severity int
	sender             string // host name and tag

	queue       *Queue
	takesErrors atomic.Bool
	conn        net.Conn
}

func indexIn(names []string) func(string) (int, error) {
	return func(name string) (int, error) {
		if at := slices.Index(names, name); at >= 0 {
			return at, nil
		}
		return 0, fmt.Errorf("it must be one of %s", strings.Join(names, ", "))
	}
}

// NewSyslog reads what follows "syslog:", and sends for as long as c serves. If it is an error log, its own
// failures go to stderr too.
func NewSyslog(c plugin.Config, parameters string, stderr io.Writer) (*Syslog, error) {
	s := &Syslog{config: c, facility: slices.Index(facilities, "local7"), severity: slices.Index(severities, "info")}
	server := ""
	tag := "nginx"
	noHostname := false
	err := plugin.Params{
		"server=":    plugin.Into(&server, plugin.ParseText),
		"facility=":  plugin.Into(&s.facility, indexIn(facilities)),
		"severity=":  plugin.Into(&s.severity, indexIn(severities)),
		"tag=":       plugin.Into(&tag, plugin.ParseText),
		"nohostname": plugin.Present(&noHostname),
	}.Parse(strings.Split(parameters, ","))
	if err == nil {
		err = s.locate(server)
	}
	if err != nil {
		return nil, err
	}
	s.sender = tag
	if !noHostname {
		host, _ := os.Hostname()
		s.sender = host + " " + tag
	}
	s.queue = NewLineByLine("syslog:"+s.address, datagramWriter{s})
	s.queue.detached = true
	s.queue.ReportTo(func(message string) {
		c.Logf(plugin.Alert, "%s", message)
		if s.takesErrors.Load() {
			fmt.Fprintf(stderr, "edge: [alert] %s\n", message)
		}
	})
	// Not at the commit: the lines of a start that fails must be sent too.
	c.OnStart(func() error {
		c.OnStop(func() {
			s.queue.End(io.Discard)
			s.queue.afterLastWrite(s.disconnect)
		})
		return nil
	})
	return s, nil
}

func (s *Syslog) locate(server string) error {
	if path, ok := strings.CutPrefix(server, "unix:"); ok {
		s.network = "unixgram"
		s.address = path
		return nil
	}
	host, port, err := net.SplitHostPort(server)
	if err != nil {
		host = strings.Trim(server, "[]")
		port = "514"
	}
	if _, err := plugin.NumberIn(1, 65535)(port); err != nil || host == "" {
		return errors.New("syslog needs server=ADDRESS[:PORT] or server=unix:PATH")
	}
	if net.ParseIP(host) == nil {
		addresses, err := s.config.Dialer().LookupHost(context.Background(), host)
		if err != nil {
			return fmt.Errorf("host not found in syslog server %q", server)
		}
		host = addresses[0]
	}
	s.address = net.JoinHostPort(host, port)
	s.network = "udp"
	return nil
}

// Write sends one line, with the severity that was configured.
func (s *Syslog) Write(line []byte) (int, error) {
	s.send(s.severity, line)
	return len(line), nil
}

// WriteLevel sends one line of an error log.
func (s *Syslog) WriteLevel(level plugin.Level, line []byte) {
	s.takesErrors.Store(true)
	s.send(int(level-plugin.Emerg), line)
}

func (s *Syslog) send(severity int, line []byte) {
	line = bytes.TrimSuffix(line[:min(len(line), syslogLine)], []byte("\n"))
	s.queue.WriteLines(fmt.Appendf(nil, "<%d>%s %s: %s",
		s.facility*8+severity, s.config.Clock().Now().Format(time.Stamp), s.sender, line), 1)
}

// datagramWriter is what stands behind a syslog's queue.
type datagramWriter struct{ *Syslog }

func (w datagramWriter) Write(datagram []byte) (int, error) {
	return len(datagram), w.deliver(datagram)
}

// deliver tries once more on a new connection, since a server that restarts has a new unix socket.
func (s *Syslog) deliver(datagram []byte) (err error) {
	if s.conn != nil && s.writeDatagram(datagram) == nil {
		return nil
	}
	s.conn, err = s.config.Dialer().DialContext(context.Background(), s.network, s.address)
	if err != nil {
		return err
	}
	return s.writeDatagram(datagram)
}

// writeDatagram disconnects if it fails.
func (s *Syslog) writeDatagram(datagram []byte) error {
	_ = s.conn.SetWriteDeadline(s.config.Clock().Now().Add(syslogTimeout))
	_, err := s.conn.Write(datagram)
	if err != nil {
		s.disconnect()
	}
	return err
}

func (s *Syslog) disconnect() {
	if s.conn != nil {
		_ = s.conn.Close()
		s.conn = nil
	}
}
