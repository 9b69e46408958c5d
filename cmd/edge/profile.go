//go:build profile

package main

import (
	"log"
	"os"
	"os/signal"
	"runtime"
	"runtime/pprof"
	"syscall"
)

// A build with this tag profiles itself into $EDGE_PROFILE, until it gets WINCH and exits.
// $EDGE_PROFILE_KIND is mutex or block, or empty for the processor.
func init() {
	if len(os.Args) > 1 && os.Args[1] == "keeper" {
		return // it would overwrite the server's profile
	}
	file, err := os.Create(os.Getenv("EDGE_PROFILE"))
	if err != nil {
		log.Fatal(err)
	}
	finish := startProfile(os.Getenv("EDGE_PROFILE_KIND"), file)
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGWINCH)
	go func() {
		<-stop
		finish()
		os.Exit(0)
	}()
}

func startProfile(kind string, file *os.File) (finish func()) {
	switch kind {
	case "":
		if err := pprof.StartCPUProfile(file); err != nil {
			log.Fatal(err)
		}
		return pprof.StopCPUProfile
	case "mutex":
		runtime.SetMutexProfileFraction(1)
	case "block":
		runtime.SetBlockProfileRate(1)
	default:
		log.Fatalf("unknown EDGE_PROFILE_KIND %q", kind)
	}
	return func() {
		if err := pprof.Lookup(kind).WriteTo(file, 0); err != nil {
			log.Fatal(err)
		}
	}
}
