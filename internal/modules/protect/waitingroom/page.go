package waitingroom

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/edge/edge/internal/base/disk"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/waitingroom"
	"github.com/edge/edge/plugin"
)

//go:embed page.html
var defaultPage []byte

const maxPageSize = 1 << 20

// answer is the room's own, because neither a stale page nor an error page would keep a waiter refreshing.
func (d *rule) answer(r plugin.Request, v waitingroom.Decision) {
	response := r.Response()
	refresh := []byte(strconv.FormatInt(seconds(v.Refresh), 10))
	r.SetStatus(http.StatusServiceUnavailable)
	response.Header.Set("Retry-After", refresh)
	r.AddFilter(keepPrivate)
	if acceptsOnlyJSON(r.Header().Get("Accept")) {
		response.Header.Set("Content-Type", []byte("application/json"))
		r.Send(d.report(v))
		return
	}
	response.Header.Set("Content-Type", []byte("text/html; charset=utf-8"))
	response.Header.Set("Refresh", refresh)
	page := d.template(r)
	r.Send(fill(r.Alloc(len(page)+128), page, v, prefersChinese(d.languages.Get(r))))
}

// keepPrivate runs after add_header and expires.
func keepPrivate(r plugin.Request) plugin.Outcome {
	r.Response().Header.Set("Cache-Control", []byte("no-store"))
	r.Response().Header.Del("Expires")
	return plugin.Next()
}

func seconds(d time.Duration) int64 { return int64((d + time.Second - 1) / time.Second) }

// acceptsOnlyJSON also takes the "application/json, text/plain, */*" of scripts.
func acceptsOnlyJSON(accept []byte) bool {
	accept = bytes.ToLower(accept)
	return bytes.Contains(accept, []byte("json")) && !bytes.Contains(accept, []byte("html"))
}

func prefersChinese(languages []byte) bool {
	return len(languages) >= 2 && bytes.EqualFold(languages[:2], []byte("zh"))
}

func (d *rule) report(v waitingroom.Decision) []byte {
	text, _ := json.Marshal(struct {
		Room       string    `json:"room"`
		Position   uint64    `json:"position"`
		Wait       int64     `json:"wait"`
		RetryAfter int64     `json:"retry_after"`
		Opens      time.Time `json:"opens,omitzero"`
	}{d.room.Name, v.Position, seconds(v.Wait), seconds(v.Refresh), v.Opens})
	return append(text, '\n')
}

// ownPage is a page= file as it was a moment ago.
type ownPage struct {
	path    string
	content []byte
	read    time.Time
}

// template is the operator's page, read once a second at most, or failing that the built-in one.
func (d *rule) template(r plugin.Request) []byte {
	if d.page == "" {
		return defaultPage
	}
	path := filepath.Join(string(d.root.Get(r)), d.page)
	last := d.lastPage.Load()
	known := last != nil && last.path == path
	if known && r.Start().Sub(last.read) < time.Second {
		return last.content
	}
	content, err := disk.Call(path, disk.Brief, func() ([]byte, error) { return readPage(path) }, nil)
	copied, isCopied := modapi.ConfigOf(r.Block().Config()).FileCopy(path)
	if isCopied && errors.Is(err, fs.ErrPermission) && len(copied) <= maxPageSize {
		content = copied
	} else if known && errors.Is(err, disk.ErrHung) {
		content = last.content
	} else if err != nil {
		r.Logf(plugin.Error, "the waiting page cannot be used (%v)", err)
		content = defaultPage
	}
	d.lastPage.Store(&ownPage{path, content, r.Start()})
	return content
}

func readPage(path string) ([]byte, error) {
	file, err := disk.OpenFile(path, os.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxPageSize+1))
	if len(content) > maxPageSize {
		return nil, fmt.Errorf("%s is larger than 1 MB", path)
	}
	return content, err
}

// fill replaces the placeholders. None of their values comes from the visitor.
func fill(dst, page []byte, v waitingroom.Decision, inChinese bool) []byte {
	for {
		before, after, found := bytes.Cut(page, []byte("{{"))
		dst = append(dst, before...)
		if !found {
			return dst
		}
		name, rest, _ := bytes.Cut(after[:min(len(after), len("position}}"))], []byte("}}"))
		if value := placeholder(string(name), v, inChinese); rest != nil && value != "" {
			dst = append(dst, value...)
			page = after[len(name)+2:]
		} else {
			dst = append(dst, "{{"...)
			page = after
		}
	}
}

func placeholder(name string, v waitingroom.Decision, inChinese bool) string {
	switch name {
	case "position":
		return strconv.FormatUint(v.Position, 10)
	case "minutes":
		return strconv.FormatInt(max((seconds(v.Wait)+59)/60, 1), 10)
	case "refresh":
		return strconv.FormatInt(seconds(v.Refresh), 10)
	case "lang":
		if inChinese {
			return "zh-Hans"
		}
		return "en"
	case "state":
		return state(v)
	}
	return ""
}

func state(v waitingroom.Decision) string {
	switch {
	case !v.Opens.IsZero():
		return "early"
	case v.Position == 0:
		return "full"
	}
	return "waiting"
}
