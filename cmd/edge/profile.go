//go:build profile

package main

import (
	"log"
	"os"
	"os/signal"
	"runtime/pprof"
	"syscall"
)

// A build with this tag profiles itself into $EDGE_PROFILE, until it gets WINCH and exits.
func init() {
	if len(os.Args) > 1 && os.Args[1] == "keeper" {
		return // it would overwrite the server's profile
	}
	file, err := os.Create(os.Getenv("EDGE_PROFILE"))
	if err == nil {
		err = pprof.StartCPUProfile(file)
	}
	if err != nil {
		log.Fatal(err)
	}
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGWINCH)
	go func() {
		<-stop
		pprof.StopCPUProfile()
		os.Exit(0)
	}()
}
