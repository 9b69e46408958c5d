package headers

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

type expiry struct {
	clock    plugin.Clock
	modified bool
	value    plugin.Template
	fixed    *lifetime // if value has no variables
}

// lifetime is a parsed value of expires.
type lifetime struct {
	word  string // "off", "epoch", "max", or "" for a time
	span  time.Duration
	daily bool
}

var expires = &plugin.Directive[*expiry]{
	Spec: plugin.Spec{
		Name: "expires", In: plugin.AnyLevel | plugin.LocationIf, Args: plugin.Between(1, 2),
		Syntax: "[modified] TIME | @TIME_OF_DAY | epoch | max | off",
		Help:   "Sets Expires and Cache-Control on a successful response.",
	},
	Parse: func(s *plugin.Statement) (e *expiry, err error) {
		e = &expiry{clock: s.Config().Clock(), modified: len(s.Args) == 2}
		if e.modified && s.Args[0] != "modified" {
			return nil, fmt.Errorf("invalid value %q", s.Args[0])
		}
		e.value, err = s.Template(s.Args[len(s.Args)-1])
		if err == nil && e.value.Constant() {
			e.fixed, err = e.parse(nil)
		}
		return e, err
	},
}

func (e *expiry) parse(r plugin.Request) (l *lifetime, err error) {
	text := string(e.value.Eval(r))
	if !e.modified && (text == "off" || text == "epoch" || text == "max") {
		return &lifetime{word: text}, nil
	}
	l = &lifetime{}
	text, l.daily = strings.CutPrefix(text, "@")
	text, past := strings.CutPrefix(strings.TrimPrefix(text, "+"), "-")
	l.span, err = plugin.ParseDuration(text)
	if past {
		l.span = -l.span
	}
	if l.daily && (e.modified || past || l.span > 24*time.Hour) {
		err = errors.New(`a time of day must be under 24h, and cannot go with "modified"`)
	}
	return l, err
}

func (e *expiry) filter(r plugin.Request) plugin.Outcome {
	l := e.fixed
	header := &r.Response().Header
	if !httpmsg.IsSuccess(r.Response().Status) || r.IsSubrequest() {
		return plugin.Next()
	}
	if l == nil {
		var err error
		l, err = e.parse(r)
		if err != nil {
			return plugin.Next() // as in nginx, so that a map's empty default means off
		}
	}
	now := e.clock.Now().Truncate(time.Second)
	at := now.Add(l.span)
	maxAge := l.span
	switch {
	case l.word == "off":
		return plugin.Next()
	case l.word == "epoch":
		at = time.Unix(1, 0)
		maxAge = -1
	case l.word == "max":
		at = time.Date(2037, 12, 31, 23, 55, 55, 0, time.UTC)
		maxAge = 3650 * 24 * time.Hour
	case l.daily:
		at = time.Date(now.Year(), now.Month(), now.Day(), 0, 0, int(l.span.Seconds()), 0, now.Location())
		if !at.After(now) {
			at = at.AddDate(0, 0, 1)
		}
		maxAge = at.Sub(now)
	case e.modified:
		if modified, ok := httpmsg.ParseDate(header.Get("Last-Modified")); ok {
			at = modified.Add(l.span)
			maxAge = at.Sub(now)
		}
	}
	header.Set("Expires", httpmsg.AppendDate(r.Alloc(29), at))
	if maxAge < 0 {
		header.Set("Cache-Control", []byte("no-cache"))
	} else {
		header.Set("Cache-Control",
			strconv.AppendInt(append(r.Alloc(24), "max-age="...), int64(maxAge/time.Second), 10))
	}
	return plugin.Next()
}
