package static

import (
	"cmp"
	"errors"
	"fmt"
	"html"
	"io/fs"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/edge/edge/internal/base/disk"
	"github.com/edge/edge/internal/text/escape"
	"github.com/edge/edge/internal/text/uri"
	"github.com/edge/edge/plugin"
)

var (
	autoindex       = plugin.Flag("autoindex", "off", "Lists a directory that has no index file.")
	autoindexFormat = plugin.Setting("autoindex_format", "html | json | xml", "html",
		plugin.OneOf(map[string]string{
			"html": "text/html", "json": "application/json", "xml": "text/xml; charset=utf-8",
		}), "The form of the list.")
	exactSize = plugin.Flag("autoindex_exact_size", "on", "Gives sizes in HTML in bytes, and not rounded to K, M or G.")
	localTime = plugin.Flag("autoindex_localtime", "off", "Gives times in HTML in the local zone, and not in UTC.")
)

// readDirectory returns what a list shows: the directories, and then the rest.
func readDirectory(dir string) ([]fs.FileInfo, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	var directories, others []fs.FileInfo
	for _, entry := range entries {
		info, err := os.Stat(dir + "/" + entry.Name())
		if err != nil {
			info, err = entry.Info() // a link to nowhere
		}
		switch {
		case err != nil || strings.HasPrefix(entry.Name(), "."):
		case info.IsDir():
			directories = append(directories, info)
		default:
			others = append(others, info)
		}
	}
	return slices.Concat(directories, others), nil
}

// list answers in nginx's layouts, which scripts parse.
func (s *server) list(r plugin.Request, dir []byte) plugin.Outcome {
	path := string(dir)
	all, err := disk.Call(path, disk.Long, func() ([]fs.FileInfo, error) { return readDirectory(path) }, nil)
	if err != nil {
		return s.refuse(r, "opendir() %q failed (%s)", dir, err)
	}
	media := autoindexFormat.Get(s.block)
	r.Response().Header.Set("Content-Type", []byte(media))
	switch media {
	case "text/html":
		return r.Send(s.listHTML(string(r.URI()), all))
	case "application/json":
		return r.Send(listJSON(all))
	}
	return r.Send(listXML(all))
}

func (s *server) listHTML(path string, all []fs.FileInfo) []byte {
	const width = 50
	page := fmt.Appendf(nil, "<html>\r\n<head><title>Index of %s</title></head>\r\n<body>\r\n"+
		"<h1>Index of %[1]s</h1><hr><pre><a href=\"../\">../</a>\r\n", html.EscapeString(path))
	for _, info := range all {
		slash := ""
		size := s.sizeColumn(info.Size())
		modified := info.ModTime()
		if info.IsDir() {
			slash = "/"
			size = fmt.Sprintf("%*s", len(s.sizeColumn(0)), "-")
		}
		if !localTime.Get(s.block) {
			modified = modified.UTC()
		}
		shown := []rune(info.Name())
		if len(shown) > width {
			shown = append(shown[:width-3], '.', '.', '>')
		} else if len(shown) < width {
			shown = append(shown, []rune(slash)...)
		}
		page = fmt.Appendf(page, "<a href=\"%s%s\">%s</a>%*s %s %s\r\n",
			linkEscaper.Replace(string(uri.Component.Append(nil, []byte(info.Name())))), slash,
			html.EscapeString(string(shown)), width-len(shown), "", modified.Format("02-Jan-2006 15:04"), size)
	}
	return append(page, "</pre><hr></body>\r\n</html>\r\n"...)
}

var linkEscaper = strings.NewReplacer("!", "%21", "'", "%27", "(", "%28", ")", "%29", "*", "%2A")

func (s *server) sizeColumn(size int64) string {
	rounded := func(shift int, unit string) string { return fmt.Sprintf("%6d%s", (size+1<<(shift-1))>>shift, unit) }
	switch {
	case exactSize.Get(s.block):
		return fmt.Sprintf("%19d", size)
	case size >= 1<<30:
		return rounded(30, "G")
	case size >= 1<<20:
		return rounded(20, "M")
	case size > 9999:
		return rounded(10, "K")
	}
	return fmt.Sprintf("%7d", size)
}

func kindOf(info fs.FileInfo) string {
	return cmp.Or(map[fs.FileMode]string{0: "file", fs.ModeDir: "directory"}[info.Mode().Type()], "other")
}

func listJSON(all []fs.FileInfo) []byte {
	page := []byte("[")
	for i, info := range all {
		if i > 0 {
			page = append(page, ',')
		}
		page = fmt.Appendf(page, "\r\n"+`{ "name":"%s", "type":"%s", "mtime":"%s"`,
			escape.JSON(nil, []byte(info.Name())), kindOf(info), info.ModTime().UTC().Format(http.TimeFormat))
		if info.Mode().IsRegular() {
			page = fmt.Appendf(page, `, "size":%d`, info.Size())
		}
		page = append(page, " }"...)
	}
	return append(page, "\r\n]"...)
}

func listXML(all []fs.FileInfo) []byte {
	page := []byte("<?xml version=\"1.0\"?>\r\n<list>\r\n")
	for _, info := range all {
		page = fmt.Appendf(page, `<%s mtime="%s"`, kindOf(info), info.ModTime().UTC().Format("2006-01-02T15:04:05Z"))
		if info.Mode().IsRegular() {
			page = fmt.Appendf(page, ` size="%d"`, info.Size())
		}
		page = fmt.Appendf(page, ">%s</%s>\r\n", html.EscapeString(info.Name()), kindOf(info))
	}
	return append(page, "</list>\r\n"...)
}
