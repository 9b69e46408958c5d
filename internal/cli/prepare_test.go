package cli

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/edge/edge/internal/edge"
)

func TestAFailedPrepareLeavesTheProcessAsItWas(t *testing.T) {
	home := t.TempDir()
	t.Chdir(home)
	t.Setenv("EDGE_TEST_OLD", "old")
	oldPIDFile := filepath.Join(home, "old.pid")
	p := &process{options: &edge.Options{Stderr: io.Discard}}
	if err := p.prepare(edge.Process{PIDFile: oldPIDFile}); err != nil {
		t.Fatal(err)
	}
	failures := map[string]edge.Process{"the pid file": {PIDFile: filepath.Join(oldPIDFile, "edge.pid")}}
	for name, wanted := range failures {
		wanted.Environment = []string{"EDGE_TEST_OLD=new", "EDGE_TEST_NEW=new"}
		wanted.Directory = t.TempDir()
		if p.prepare(wanted) == nil {
			t.Fatalf("%s: it did not fail", name)
		}
		if _, isSet := os.LookupEnv("EDGE_TEST_NEW"); isSet || os.Getenv("EDGE_TEST_OLD") != "old" {
			t.Errorf("%s: the environment has changed", name)
		}
		if files, _ := filepath.Glob("*.pid"); len(files) != 1 || files[0] != "old.pid" || p.pidFile != oldPIDFile {
			t.Errorf("%s: the working directory has %q, and the pid file is %s", name, files, p.pidFile)
		}
	}
}

func TestRootDoesNotServeAConfigurationWhoseUserItCouldNotRead(t *testing.T) {
	p := &process{beganAsRoot: true}
	if err := p.changeUser(edge.Process{}); err == nil {
		t.Error("it goes on as root")
	}
}
