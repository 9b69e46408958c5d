package overrides_test

import (
	"errors"
	"testing"

	"github.com/edge/edge/internal/edge"
	"github.com/edge/edge/internal/testkit/edgetest"
)

func TestAFailedReloadTurnsNoSwitch(t *testing.T) {
	edgetest.Run(t, func(w *edgetest.World) {
		w.Start("switch sale;", w.Admin())
		w.Configure("switch sale on;", w.Admin())
		w.Options.Prepare = func(edge.Process) error { return errors.New("the last step of a start fails") }
		if w.Server.Reload() == nil {
			t.Fatal("the reload did not fail")
		}
		w.API("root", "GET audit", "").Want(200).Lacks("sale")

		w.Options.Prepare = nil
		w.Must(w.Server.Reload())
		w.API("root", "GET audit", "").Want(200).Has("sale")
	})
}
