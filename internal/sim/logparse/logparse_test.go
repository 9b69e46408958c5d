package logparse

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edge/edge/internal/text/escape"
)

func format(t testing.TB, escape, text string) *Format {
	t.Helper()
	f, err := NewFormat("test", escape, text)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

const (
	jsonFormat  = `{"t":$msec,"ip":"$remote_addr","req":"$request","ua":"$http_user_agent"}`
	looseFormat = `$time_local $remote_addr $request $status $upstream_status $upstream_response_time $request_time ` +
		`$http_user_agent`
	urlFormat = `$time_iso8601|$request_method $scheme://$host$uri$is_args$args|${http_user_agent}|`
)

var samples = []struct{ escape, format, line, want string }{
	{
		"default", Combined,
		`10.0.0.1 - ann [11/Nov/2025:08:00:01 +0800] "GET /a?b HTTP/1.1" 200 5 "-" "say \x22hi\x22"`,
		`1762819201000 10.0.0.1 GET /a?b 200 say "hi"`,
	},
	{
		"default", Combined,
		`::ffff:10.0.0.1 - a [b [11/Nov/2025:00:00:01 +0000] "GET /a b HTTP/1.0" 400 - "-" "Apache's \" quote"`,
		`1762819201000 10.0.0.1 GET /a b 400 Apache's \" quote`,
	},
	{
		"default", Combined, `2001:db8::1 - - [11/Nov/2025:00:00:01 +0000] "\x16\x03" 400 0 "-" "-"`,
		"1762819201000 2001:db8::1 \x16\x03  400 ",
	},
	{
		"none", Combined, `10.0.0.1 - - [11/Nov/2025:00:00:01 +0000] "GET /" x HTTP/1.1" 200 5 "-" "a" "b\"`,
		`1762819201000 10.0.0.1 GET /" x 200 a" "b\`,
	},
	{
		"json", jsonFormat, `{"t":1762819201.250,"ip":"10.0.0.1","req":"PUT / HTTP/2.0","ua":"\"}\\\u0009好"}`,
		"1762819201250 10.0.0.1 PUT / 0 \"}\\\t好",
	},
	{
		"json", jsonFormat, `{"t":1762819201.250,"ip":"10.0.0.1","req":"GET /","ua":"` + "\xff" + `\ud83d\ude00"}`,
		"1762819201250 10.0.0.1 GET / 0 \xff😀",
	},
	{
		"json", jsonFormat, `{"node": 3, "ua": "a\"b", "ip": "10.0.0.1", "req": "GET /", "t": 1762819201.25}`,
		`1762819201250 10.0.0.1 GET / 0 a"b`,
	},
	{
		"default", looseFormat,
		`11/Nov/2025:00:00:01 +0000 10.0.0.1 GET / HTTP/1.1 200 502, 200 0.100, 0.200 0.300 curl 8`,
		`1762819201000 10.0.0.1 GET / 200 curl 8 200 200ms 300ms`,
	},
	{
		"default", urlFormat, `2025-11-11T08:00:01+08:00|GET https://shop.test/a|b?c|curl|`,
		`1762819201000 203.0.113.1 GET /a 0 b?c|curl`,
	},
	{"default", Combined, `10.0.0.1 - - [11/Nov/2025:00:00:01 +0000] "GET / HTTP/1.1" 200 5`, ""},
	{"default", Combined, `10.0.0.1 - - [11/Nov/2025:00:00:01 +0000] "GET / HTTP/1.1" 200 5 "-" "-" "more"`, ""},
	{"default", Combined, `shop.test - - [11/Nov/2025:00:00:01 +0000] "GET / HTTP/1.1" 200 5 "-" "-"`, ""},
	{"default", Combined, `10.0.0.1 - - [31/Nov/2025:00:00:01 +0000] "GET / HTTP/1.1" 200 5 "-" "-"`, ""},
}

func TestParse(t *testing.T) {
	for _, s := range samples {
		var e Entry
		var got string
		if f := format(t, s.escape, s.format); (&Parser{Formats: []*Format{f}}).Parse([]byte(s.line), &e) {
			got = fmt.Sprintf("%d %v %s %s %d %s",
				e.Stamp.UnixMilli(), e.Client, e.Method, e.Target, e.Status, e.Value(f.Field("http_user_agent")))
			if e.Took >= 0 {
				got += fmt.Sprint(" ", e.UpstreamStatus, e.UpstreamTook, e.Took)
			}
		}
		if got != s.want {
			t.Errorf("%s\n got %q\nwant %q", s.line, got, s.want)
		}
	}
}

// FuzzLine gives any line to several formats, and has the same text come back whole as a logged User-Agent.
func FuzzLine(f *testing.F) {
	var formats []*Format
	for _, s := range samples {
		formats = append(formats, format(f, s.escape, s.format))
		f.Add([]byte(s.line))
	}
	combined := format(f, "default", Combined)
	json := format(f, "json", jsonFormat)
	f.Fuzz(func(t *testing.T, text []byte) {
		_, _ = Read([]Source{{"fuzz", bytes.NewReader(text)}}, formats, func(e *Entry) error {
			for i := range e.Format.Variables {
				e.Value(i)
			}
			if !e.Client.IsValid() || e.Start.IsZero() {
				t.Errorf("%+v", e)
			}
			return nil
		})
		for format, line := range map[*Format]string{
			combined: fmt.Sprintf(`10.0.0.1 - - [11/Nov/2025:00:00:01 +0000] "GET / HTTP/1.1" 200 5 "%s" "%[1]s"`,
				escape.LogField(nil, text)),
			json: fmt.Sprintf(`{"t":1762819201.250,"ip":"10.0.0.1","req":"GET /%s","ua":"%[1]s"}`,
				escape.JSON(nil, text)),
		} {
			var e Entry
			if !(&Parser{Formats: []*Format{format}}).Parse([]byte(line), &e) {
				t.Fatalf("unreadable: %q", line)
			}
			if got := e.Value(format.Field("http_user_agent")); !bytes.Equal(got, text) && !isAbsent(text) {
				t.Errorf("%q came back as %q", text, got)
			}
		}
	})
}

var midnight = time.Date(2025, time.November, 11, 0, 0, 0, 0, time.UTC)

// starts returns when each request started, in milliseconds after midnight.
func starts(t *testing.T, text string, logs ...string) (all []int64, s Summary, err error) {
	var sources []Source
	for i, log := range logs {
		sources = append(sources, Source{fmt.Sprint(i, ".log"), strings.NewReader(log)})
	}
	s, err = Read(sources, []*Format{format(t, "default", text)}, func(e *Entry) error {
		all = append(all, e.Start.Sub(midnight).Milliseconds())
		return nil
	})
	return all, s, err
}

func TestWholeSecondsAreSpread(t *testing.T) {
	at := func(second, lines int) string {
		return strings.Repeat(fmt.Sprintf("2025-11-11T00:00:0%dZ /\n", second), lines)
	}
	got, _, err := starts(t, "$time_iso8601 $uri", at(0, 1)+at(1, 4)+at(2, 2)+at(9, 2))
	if want := []int64{875, 1125, 1375, 1625, 1875, 2125, 2375, 9250, 9750}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestLogsAreMergedInTheOrderThatRequestsStarted(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var want []int64
	var logs [4]bytes.Buffer
	for i := range int64(4 * usualBuffered) {
		took := random.Int64N(3000)
		end := midnight.UnixMilli() + i + took
		// Two nodes, whose logs were rotated halfway.
		fmt.Fprintf(&logs[random.Int64N(2)+2*(1-i/(2*usualBuffered))], "%d.%03d / %d.%03d\n",
			end/1000, end%1000, took/1000, took%1000)
		want = append(want, i)
	}
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	if _, err := packer.Write(logs[3].Bytes()); err != nil || packer.Close() != nil {
		t.Fatal(err)
	}
	got, s, err := starts(t, "$msec $uri $request_time", logs[0].String(), logs[1].String(), logs[2].String(),
		packed.String())
	if err != nil || !slices.Equal(got, want) || s.Late != 0 {
		t.Errorf("%d requests, %+v, %v", len(got), s, err)
	}
	if _, _, err := starts(t, "$msec $uri $request_time", packed.String()[:packed.Len()/2]); err == nil ||
		!strings.Contains(err.Error(), "0.log") {
		t.Errorf("half a gzip file gave %v", err)
	}
}

func TestLogsThatWereJoinedBackwardsAreRefused(t *testing.T) {
	var log strings.Builder
	for i := range 2 * usualBuffered {
		fmt.Fprintf(&log, "%d /\n", midnight.Unix()+int64(i/10-i/(usualBuffered*3/2)*86400))
	}
	_, _, err := starts(t, "$msec $uri", log.String())
	if err == nil || !strings.Contains(err.Error(), "gone back in time") {
		t.Errorf("got %v", err)
	}
}

func TestUnreadableLinesAreCounted(t *testing.T) {
	log := "\ufeff1762819200 /\r\n\r\n\x1b[2J\n1762819200 /" + strings.Repeat("x", 2*maxLineLength) + "\n1762819201 /" +
		strings.Repeat("x", 100_000)
	got, s, err := starts(t, "$msec $uri", log)
	first := s.Unreadable.First
	if err != nil || len(got) != 2 || s.Unreadable.Count != 2 || first[0] != (Line{"0.log", 3, `\x1B[2J`}) ||
		len(first[1].Text) > 400 {
		t.Errorf("%v, %+v, %v", got, s, err)
	}
}
