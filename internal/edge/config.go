package edge

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/edge/edge/internal/base/disk"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/modapi/simhook"
	"github.com/edge/edge/internal/storage/logfile"
	"github.com/edge/edge/plugin"
)

// config is one load of the configuration.
type config struct {
	options *Options
	states  *keptStates
	report  Report
	warned  map[string]bool
	written []string

	main, http *block
	defaults   map[*plugin.Spec][]*plugin.Statement
	variables  variables
	sockets    []*socket
	wrapping   hosts // the servers that middleware uses
	log        errorLog
	times      clockTexts

	shared     map[any]any
	kept       map[string]*kept
	logFiles   []*logfile.File
	fileCopies map[string][]byte // by path; nil for one that could not be read
	afterParse []func() error
	onStart    []func() error
	onCommit   []func()
	onReopen   []func()
	onStop     []func()

	background
	users    userCount
	requests []userCount // by shard
	retired  sync.Once
}

func (c *config) Path(path string) string { return c.options.files().Shorten(c.options.path(path)) }

func (c *config) WritePath(path string) string {
	if s := simhook.Of(c); s != nil {
		return s.Scratch(c.Path(path))
	}
	return c.Path(path)
}

func (c *config) ConfPath(path string) string {
	return c.options.files().Shorten(resolve(c.confDir(), path))
}

func (c *config) confDir() string { return filepath.Dir(c.options.path(c.options.File)) }

func (c *config) IncidentalPrefix() (prefix, confDir string) {
	if !c.options.DefaultPrefix || filepath.IsLocal(c.options.File) {
		return "", ""
	}
	return c.options.Prefix, c.confDir()
}

func (c *config) Clock() plugin.Clock   { return c.options.Clock }
func (c *config) Dialer() plugin.Dialer { return c.options.Network }
func (c *config) Main() plugin.Block    { return c.main }
func (c *config) Workers() int          { return workerProcesses.Get(c.main) }

func (c *config) HTTP() plugin.Block {
	if c.http == nil {
		return c.main
	}
	return c.http
}

func (c *config) AfterParse(f func() error) { c.afterParse = append(c.afterParse, f) }
func (c *config) OnStart(f func() error)    { c.onStart = append(c.onStart, f) }
func (c *config) OnCommit(f func())         { c.onCommit = append(c.onCommit, f) }
func (c *config) OnReopen(f func())         { c.onReopen = append(c.onReopen, f) }
func (c *config) OnStop(f func())           { c.onStop = append(c.onStop, f) }

func (c *config) Writes(path string) { c.written = append(c.written, path) }

func (c *config) WritesDirectory(d modapi.Directory) {
	disk.Separate(d.Path)
	if !slices.Contains(c.report.Directories, d) {
		c.report.Directories = append(c.report.Directories, d)
	}
}

func (c *config) OpenSecret(path string) (*os.File, error) { return c.options.Open(path, os.O_RDONLY) }

func (c *config) ReadSecret(path string) ([]byte, error) {
	c.report.Secrets = append(c.report.Secrets, path)
	file, err := c.OpenSecret(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxSecret))
}

const maxSecret = 64 << 20

func (c *config) Warnf(at plugin.Position, format string, args ...any) {
	c.addOnce(&c.report.Warnings, at.Errorf(format, args...))
}

func (c *config) Advisef(at plugin.Position, format string, args ...any) {
	c.addOnce(&c.report.Advice, at.Errorf(format, args...))
}

// addOnce is for a warning about a line that many blocks may inherit.
func (c *config) addOnce(list *[]error, warning error) {
	if text := warning.Error(); !c.warned[text] {
		c.warned[text] = true
		*list = append(*list, warning)
	}
}

func (c *config) Logf(level plugin.Level, format string, args ...any) {
	if c.log.takes(level) {
		message := c.options.expand(fmt.Appendf(nil, format, args...))
		c.log.write(level, appendMessage(nil, c.Clock().Now(), level, 0, message))
	}
}

func (c *config) Shared(key any, create func() any) any {
	value, ok := c.shared[key]
	if !ok {
		value = create()
		c.shared[key] = value
	}
	return value
}

// prepare opens what the configuration needs. It may fail, and changes nothing that is running.
func (c *config) prepare() error {
	for _, f := range c.onStart {
		if err := f(); err != nil {
			return err
		}
	}
	return nil
}

// commit applies the configuration to the state that it shares with the running one. It cannot fail.
func (c *config) commit() {
	c.states.add(c)
	for _, f := range c.onCommit {
		f()
	}
}

func (c *config) retire() {
	c.retired.Do(func() {
		for _, f := range c.onStop {
			f()
		}
		c.states.remove(c)
	})
}

var (
	_ modapi.Request = (*request)(nil)
	_ modapi.Config  = (*config)(nil)
	_ modapi.Block   = (*block)(nil)
	_ modapi.Chain   = (*builder)(nil)
	_ modapi.Regexp  = (*regexp)(nil)
)
