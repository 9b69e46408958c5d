package cli_test

import (
	"net/http"
	"regexp"
	"testing"
)

func TestTheProgramKnowsItsAllowanceOfMemory(t *testing.T) {
	t.Parallel()
	for variable, limit := range map[string]string{"": `\d{8,15}`, "300MiB": "314572800"} {
		s := newSite(t)
		s.launch("", "", "location / { metrics; }", "GOMEMLIMIT="+variable)
		s.await("the allowance", s.holds("error.log", "MB of memory"))
		_, page := s.do(http.DefaultClient, http.MethodGet, "http://"+s.address, "")
		for _, want := range []string{`edge_memory_allowed_bytes \d{8}`, `go_memlimit_bytes ` + limit + `\n`} {
			if !regexp.MustCompile(want).MatchString(page) {
				t.Errorf("with GOMEMLIMIT=%s, the metrics lack %s:\n%s", variable, want, page)
			}
		}
	}
}
