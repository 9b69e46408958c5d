package edge_test

import (
	"os"
	"strings"
	"testing"

	runtime "github.com/edge/edge/internal/edge"
	"github.com/edge/edge/internal/testkit/edgetest"
)

func TestShippedConfigurationsLoad(t *testing.T) {
	here := strings.NewReplacer("user www-data;", "", "server shop:", "server localhost:")
	for _, path := range []string{"packaging/edge.conf", "examples/kubernetes/edge.conf"} {
		w := edgetest.New(t)
		text, err := os.ReadFile(path)
		w.Must(err)
		w.Must(os.CopyFS(w.Path("."), os.DirFS("conf")))
		w.Write("nginx.conf", here.Replace(string(text)))
		if report, err := runtime.Check(w.Options); err != nil || report.Warnings != nil || report.Advice != nil {
			t.Errorf("%s: %v %v %v", path, err, report.Warnings, report.Advice)
		}
	}
}
