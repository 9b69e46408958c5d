// Command scale checks what edge promises at size: a stock configuration, reloads
// under load, huge bodies, a slow reader, thousands of servers, and crowds that idle
// or sleep. It needs Linux, wrk and Debian's nginx files, and exits 1 if a promise is missed.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"strings"

	"github.com/edge/edge/benchmarks/internal/process"
)

var (
	only   = flag.String("only", "", "run only the checks whose name holds this `text`")
	binary = process.EdgeFlag()
)

// A check returns its figures, and an error if they miss the target or could not be taken.
var checks = []struct {
	name string
	run  func(*bench) (string, error)
}{
	{"Debian's nginx.conf", (*bench).debian},
	{"100 reloads under load", (*bench).reloads},
	{"2 GB up and down", (*bench).transfers},
	{"a slow reader", (*bench).slowReader},
	{"5,000 servers of 20 locations", (*bench).manyServers},
	{"15,000 idle connections", (*bench).idleConnections},
	{"5,000 idle HTTP/2 connections", (*bench).idleBrowsers},
	{"15,000 requests in ngx.sleep", (*bench).sleepers},
}

type bench struct {
	ctx    context.Context
	dir    string
	origin *origin
}

func main() { process.Main("scale", run) }

func run(ctx context.Context) error {
	dir, remove, err := process.Workspace(ctx, "", binary)
	if err != nil {
		return err
	}
	defer remove()
	b := &bench{ctx, dir, newOrigin()}
	defer b.origin.Close()

	fmt.Print("| Check | Result | Target |\n| --- | --- | --- |\n")
	for _, check := range checks {
		if strings.Contains(check.name, *only) {
			figures, missed := check.run(b)
			result := "met"
			if missed != nil {
				result = "missed: " + missed.Error()
				err = errors.New("a target was missed")
			}
			fmt.Printf("| %s | %s | %s |\n", check.name, figures, result)
		}
	}
	return err
}

// unless returns an error that says what was wanted.
func unless(holds bool, wanted string) error {
	if holds {
		return nil
	}
	return errors.New(wanted)
}
