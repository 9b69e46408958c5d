package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/edge/edge/internal/edge"
	"github.com/edge/edge/internal/sim/harness"
	"github.com/edge/edge/internal/sim/logparse"
	"github.com/edge/edge/internal/sim/replay"
)

type replayFlags struct {
	replay.Options
	share, html string
	json        bool
}

const (
	standardStream = "-"
	maxScale       = 1000
)

func replayCommand(options *edge.Options) *cobra.Command {
	var r replayFlags
	command := &cobra.Command{
		Use: "replay LOG…",
		Short: "Play access logs against the configuration, " +
			"and report what it would have refused, delayed or degraded",
		Example: "  edge replay -c new.conf --against old.conf --scale 10 access.log access.log.*.gz",
		RunE: func(command *cobra.Command, paths []string) error {
			r.Suggest = r.Suggest || command.Flags().Changed("share")
			return simulate(options, func(s harness.Setup) error {
				r.Setup = s
				return r.run(options, paths)
			})
		},
	}
	f := command.Flags()
	f.StringVar(&r.Against, "against", "", "compare with this configuration `file`")
	f.Float64Var(&r.Scale, "scale", 1, "this many `times` the visitors")
	f.BoolVar(&r.Suggest, "suggest", false,
		"give the tightest values of each zone that refuse at most --share of its clients")
	f.StringVar(&r.share, "share", "0.1%", "the `percentage` for --suggest")
	f.StringArrayVar(&r.Switches, "switch", nil, switchHelp)
	f.StringVar(&r.Format, "format", "", "the `name` of the log's log_format, if several fit")
	f.StringVar(&r.To.Host, "host", "", "the host `name` that requests go to, if the log has none")
	f.Uint16Var(&r.To.Port, "port", 0, "the `port` that requests go to")
	f.BoolVar(&r.json, "json", false, "write JSON")
	f.StringVar(&r.html, "html", "", "write a page with charts, to standard output or a `file`")
	f.Lookup("html").NoOptDefVal = standardStream
	command.MarkFlagsMutuallyExclusive("json", "html")
	return command
}

func (r *replayFlags) run(options *edge.Options, paths []string) error {
	number, isPercentage := strings.CutSuffix(r.share, "%")
	percentage, err := strconv.ParseFloat(number, 64)
	r.Share = percentage / 100
	if err != nil || !isPercentage && percentage != 0 || !(percentage >= 0 && percentage < 100) {
		return fmt.Errorf("invalid --share %q, expected a percentage such as 0.1%%", r.share)
	}
	if !(r.Scale > 0 && r.Scale <= maxScale) {
		return fmt.Errorf("--scale must be more than 0, and at most %d", maxScale)
	}
	// "--html report.html" leaves the name among the logs.
	at := slices.IndexFunc(paths, func(path string) bool { return strings.HasSuffix(path, ".html") })
	if at >= 0 && r.html == standardStream {
		r.html = paths[at]
		paths = slices.Delete(paths, at, at+1)
	}
	if len(paths) == 0 && isTerminal(os.Stdin) {
		return errors.New("name the access logs to replay, or pipe one in")
	} else if len(paths) == 0 {
		paths = []string{standardStream}
	}
	var p progress
	for _, path := range paths {
		file := os.Stdin
		name := "standard input"
		if path != standardStream {
			file, err = os.Open(path)
			if err != nil {
				return err
			}
			defer file.Close()
			name = path
		}
		r.Logs = append(r.Logs, logparse.Source{Name: name, Reader: p.watch(file)})
	}
	if isTerminal(options.Stderr) {
		p.out = options.Stderr
		r.Progress = p.show
	}
	report, err := replay.Run(r.Options)
	p.erase()
	if err != nil {
		return err
	}
	return r.write(options.Stdout, report)
}

func (r *replayFlags) write(out io.Writer, report *replay.Report) error {
	switch {
	case r.json:
		return report.WriteJSON(out)
	case r.html == "":
		return report.WriteText(out)
	case r.html == standardStream:
		return report.WriteHTML(out)
	}
	return writeFile(r.html, report.WriteHTML)
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// progress is a line on a terminal.
type progress struct {
	out        io.Writer
	size, read int64
	endless    bool // a log is a pipe
	shown      time.Time
}

type countingReader struct {
	io.Reader
	read *int64
}

func (f countingReader) Read(p []byte) (int, error) {
	n, err := f.Reader.Read(p)
	*f.read += int64(n)
	return n, err
}

func (p *progress) watch(file *os.File) io.Reader {
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		p.size += info.Size()
	} else {
		p.endless = true
	}
	return countingReader{file, &p.read}
}

const eraseLine = "\r\x1b[K"

func (p *progress) show(lines int64, now time.Time) {
	if time.Since(p.shown) < 200*time.Millisecond {
		return
	}
	var share string
	p.shown = time.Now()
	if !p.endless {
		share = fmt.Sprintf("%3d%%  ", min(100*p.read/max(p.size, 1), 100))
	}
	fmt.Fprintf(p.out, "%s%s%d lines, at %s", eraseLine, share, lines, now.Format(time.DateTime))
}

func (p *progress) erase() {
	if !p.shown.IsZero() {
		fmt.Fprint(p.out, eraseLine)
	}
}
