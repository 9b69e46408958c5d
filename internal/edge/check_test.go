package edge_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/edge/edge/internal/edge"
	"github.com/edge/edge/internal/testkit/edgetest"
)

func TestSurveyFindsEverythingAtOnce(t *testing.T) {
	w := edgetest.New(t)
	w.Configure("sendfile on; proxy_set_header Host $host;", `
		location /a { proxy_passs http://127.0.0.1; }
		location /b { limit_req zone=none; }
		location /c { proxy_set_header X $nothing; proxy_pass http://127.0.0.1; }
		location /d { allow 10.0.0.0/8; error_page 404 @gone; }
		location /e { deny all; return 200; }
		location /sound { allow 10.0.0.0/8; satisfy any; try_files $uri @here; }
		location @here { return 204; }`)
	report, refused := edge.Survey(w.Options)
	for _, list := range []struct {
		got  []error
		want []string
	}{
		{refused, []string{`"proxy_passs"`, `"none"`, `"nothing"`}},
		{
			report.Advice, []string{
				"drops the outer one for Host", "no location @gone", "keeps nobody out", `"deny" never runs`,
			},
		},
		{report.Idle, []string{`"sendfile"`}},
	} {
		if !slices.EqualFunc(list.got, list.want, func(err error, text string) bool {
			return strings.Contains(err.Error(), text)
		}) {
			t.Errorf("got %q, want %q", list.got, list.want)
		}
	}
}
