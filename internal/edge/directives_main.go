package edge

import (
	"errors"
	"os"
	"os/user"
	"runtime"
	"slices"
	"time"

	"github.com/edge/edge/internal/nginxconf"
	"github.com/edge/edge/plugin"
)

var mainDirectives = []plugin.Declaration{
	eventsBlock, httpBlock, pidFile, workerProcesses, shutdownTimeout, fileLimit, errorLogDirective, userDirective, env,
	workingDirectory,
}

var eventsBlock = &plugin.Directive[struct{}]{
	Spec: plugin.Spec{
		Name: "events", In: plugin.Main, Body: plugin.BlockBody, Opens: plugin.Events,
		Help: "Holds nginx's connection tuning. It may be left out.",
	},
	Parse: func(*plugin.Statement) (struct{}, error) { return struct{}{}, nil },
}

var httpBlock = &plugin.Directive[*block]{
	Spec: plugin.Spec{
		Name: "http", In: plugin.Main, Body: plugin.BlockBody, Opens: plugin.HTTP,
		Help: "Holds the servers, and the settings that they share.",
	},
	Parse: func(s *plugin.Statement) (*block, error) {
		http := s.Inner.(*block)
		http.config.http = http
		return http, nil
	},
}

var pidFile = plugin.Setting("pid", "FILE", "logs/edge.pid", plugin.ParseText,
	"Where the process id is written, for -s.").Within(plugin.Main)

var workerProcesses = plugin.Setting("worker_processes", "NUMBER | auto", "1",
	func(text string) (int, error) {
		if text == "auto" {
			return runtime.GOMAXPROCS(0), nil
		}
		return plugin.NumberIn(1, 1024)(text)
	},
	"The number of Lua workers. All else uses every core whatever it says.").Within(plugin.Main)

var shutdownTimeout = plugin.Duration("worker_shutdown_timeout", "",
	"How long a graceful stop waits for requests; by default, until they end.").Within(plugin.Main)

var fileLimit = plugin.Setting("worker_rlimit_nofile", "NUMBER", "", plugin.ParseNumber,
	"Raises the limit on open files, if it is lower.").Within(plugin.Main)

var workingDirectory = plugin.Setting("working_directory", "DIR", "", plugin.ParseText,
	"Where the relative paths of file tests and of Lua's io start from.").Within(plugin.Main)

var userDirective = &plugin.Directive[[]string]{
	Spec: plugin.Spec{
		Name: "user", In: plugin.Main, Args: plugin.Between(1, 2), Syntax: "USER [GROUP]",
		Help: "If edge starts as root, it becomes that user, by default nobody, once it has bound its ports.",
	},
	Parse: func(s *plugin.Statement) (_ []string, err error) {
		if os.Geteuid() != 0 {
			s.Config().Advisef(s.Position, `"user" is ignored unless edge starts as root`)
		} else {
			_, err = user.Lookup(s.Args[0])
			if err == nil && len(s.Args) == 2 {
				_, err = user.LookupGroup(s.Args[1])
			}
		}
		return append(slices.Clone(s.Args), "")[:2], err
	},
}

var env = &plugin.Directive[string]{
	Spec: plugin.Spec{
		Name: "env", In: plugin.Main, Args: plugin.Exactly(1), Repeat: true, Syntax: "NAME[=VALUE]",
		Help: "Sets an environment variable. Edge keeps its whole environment, so a bare NAME is already there.",
	},
	Parse: func(s *plugin.Statement) (string, error) { return s.Args[0], nil },
}

// Process is what a configuration asks of the process that runs it.
type Process struct {
	PIDFile         string
	Directory       string // to work in; "" is where it started
	FileLimit       int
	ShutdownTimeout time.Duration
	Environment     []string
	User, Group     string
	Written         []string // the paths that User must own
}

func (c *config) process() Process {
	p := Process{
		PIDFile: c.options.path(pidFile.Get(c.main)), FileLimit: fileLimit.Get(c.main),
		ShutdownTimeout: shutdownTimeout.Get(c.main),
		Environment:     env.All(c.main), Written: c.written,
	}
	if dir := workingDirectory.Get(c.main); dir != "" {
		p.Directory = c.Path(dir)
	}
	if names := userDirective.Get(c.main); names != nil {
		p.User = names[0]
		p.Group = names[1]
	}
	return p
}

// PIDFile reads only the pid directive, so that a server can be signalled
// even when the rest of its configuration has a mistake.
func PIDFile(options *Options) (string, error) {
	p, err := readOnly(options, pidFile)
	return p.PIDFile, err
}

// UserOf reads only the user directive, since the rest is to be loaded with that user in mind.
func UserOf(options *Options) (Process, error) { return readOnly(options, userDirective) }

func readOnly(options *Options, d plugin.Declaration) (Process, error) {
	l, nodes, err := read(options, nil)
	if err != nil {
		return Process{}, err
	}
	l.declare([]plugin.Module{{Directives: []plugin.Declaration{pidFile, userDirective}}})
	name := d.Describe().Name
	l.parse(l.config.main, slices.DeleteFunc(nodes, func(n *nginxconf.Node) bool { return n.Name != name }))
	return l.config.process(), errors.Join(l.errors...)
}
