package static

import (
	"cmp"
	"errors"
	"net/http"
	"os"
	"slices"

	"github.com/edge/edge/internal/base/disk"
	"github.com/edge/edge/plugin"
)

var index = &plugin.Directive[[]plugin.Template]{
	Spec: plugin.Spec{
		Name: "index", In: plugin.AnyLevel, Args: plugin.AtLeast(1), Repeat: true, Syntax: "FILE…",
		Default: "index.html",
		Help:    `A path that ends in "/" is redirected, inside edge, to the first of these that exists.`,
	},
	Parse: func(s *plugin.Statement) ([]plugin.Template, error) {
		if slices.Contains(s.Args, "") {
			return nil, errors.New("a file name is empty")
		}
		return s.Templates(s.Args)
	},
}

// stat returns the bare error number, as files.Open does.
func stat(path []byte) (os.FileInfo, error) {
	info, err := disk.Stat(string(path))
	return info, cmp.Or(errors.Unwrap(err), err)
}

func (s *server) serveIndex(r plugin.Request) plugin.Outcome {
	dir := r.FilePath(r.URI())
	for _, template := range slices.Concat(index.All(s.block)...) {
		name := template.Eval(r)
		if len(name) > 0 && name[0] == '/' {
			return r.Redirect(name, r.Args())
		}
		path := slices.Concat(dir, name)
		_, err := stat(path)
		if err == nil && dir != nil {
			return r.Redirect(slices.Concat(r.URI(), name), r.Args())
		}
		if !errors.Is(err, disk.ErrHung) {
			_, err = stat(dir)
		}
		if err != nil {
			return s.refuse(r, "%q is not found (%s)", path, err)
		}
	}
	if autoindex.Get(s.block) && r.Method() != http.MethodPost {
		return s.list(r, dir)
	}
	r.Logf(plugin.Error, "directory index of %q is forbidden", dir)
	return plugin.Status(http.StatusForbidden)
}
