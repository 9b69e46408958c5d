package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"
)

const shopConf = `http {
    log_format timed escape=json '{"time":$msec,"client":"$remote_addr","request":"$request","status":$status,'
        '"agent":"$http_user_agent","took":$request_time,"upstream":"$upstream_response_time"}';
    limit_req_zone $binary_remote_addr zone=pages:10m rate=5r/s;
    limit_zone searches:10m key=$binary_remote_addr token rate=1r/s capacity=5;
    proxy_cache_path cache keys_zone=cache:10m;
    upstream shop { server 127.0.0.1:8081; %s }
    server {
        listen 80;
        limit_req zone=pages burst=20 nodelay;
        location /        { proxy_pass http://shop; %s }
        location /search  { limit searches; proxy_pass http://shop; }
    }
}`

var workloads = []struct {
	name, upstream, location string
	timed                    bool
}{
	{name: "limits"},
	{name: "limits-cache", location: "proxy_cache cache; proxy_cache_valid 1m;"},
	{name: "limits-latency", timed: true},
	{name: "limits-latency-guards", upstream: "adaptive; breaker;", timed: true},
}

// writeLog writes a shop's traffic at 2,000 requests a second. A few clients make much of it, and new ones keep coming.
func writeLog(to io.Writer, lines int, timed bool) error {
	const agent = "Mozilla/5.0 (iPhone; CPU iPhone OS 17_4 like Mac OS X) AppleWebKit/605.1.15 (KHTML, " +
		"like Gecko) Mobile/15E148 Safari/604.1"
	out := bufio.NewWriterSize(to, 1<<16)
	random := rand.New(rand.NewPCG(1, 1))
	start := time.Date(2025, time.November, 11, 0, 0, 0, 0, time.UTC)
	var stamp string
	for i := range lines {
		at := start.Add(time.Duration(i) * time.Second / 2000)
		client := i/10 + random.IntN(5000)
		if random.IntN(5) == 0 {
			client = random.IntN(20)
		}
		path := "/item/"
		item := int(20_000 * math.Pow(random.Float64(), 4))
		if random.IntN(10) == 0 {
			path = "/search?q="
		}
		if timed {
			fmt.Fprintf(out,
				`{"time":%d.%03d,"client":"10.%d.%d.%d","request":"GET %s%d `+
					`HTTP/1.1","status":200,"agent":"%s","took":0.0%d,"upstream":"0.0%[9]d"}`+"\n",
				at.Unix(), at.UnixMilli()%1000, client>>16, client>>8&255, client&255, path, item, agent,
				10+random.IntN(40))
			continue
		}
		if i%2000 == 0 {
			stamp = at.Format("02/Jan/2006:15:04:05 -0700")
		}
		fmt.Fprintf(out, "10.%d.%d.%d - - [%s] \"GET %s%d HTTP/1.1\" 200 5120 \"https://shop.test/\" \"%s\"\n",
			client>>16, client>>8&255, client&255, stamp, path, item, agent)
	}
	return out.Flush()
}

func (b *bench) writeConf(name, upstream, location string) error {
	return os.WriteFile(filepath.Join(b.dir, name+".conf"), fmt.Appendf(nil, shopConf, upstream, location), 0o644)
}

// speed goes by processor time, which is the time on the clock when the machine is quiet.
func (b *bench) speed() (missed error) {
	const lines, target = 1_000_000, 200_000
	logs := map[bool]string{false: filepath.Join(b.dir, "combined.log"), true: filepath.Join(b.dir, "timed.log")}
	for timed, path := range logs {
		file, err := os.Create(path)
		if err != nil {
			return err
		}
		if err := errors.Join(writeLog(file, lines, timed), file.Close()); err != nil {
			return err
		}
	}
	fmt.Println("speed: lines a second, by processor time and by the clock")
	for _, w := range workloads {
		if err := b.writeConf(w.name, w.upstream, w.location); err != nil {
			return err
		}
		r, err := b.replay(b.dir, w.name+".conf", logs[w.timed], nil)
		if err != nil {
			return err
		}
		rate := lines / r.cpu.Seconds()
		fmt.Printf("  %-22s %7.0f %7.0f  (%d of %d refused)\n",
			w.name, rate, lines/r.wall.Seconds(), r.Refused, r.Requests)
		if rate < target {
			missed = errors.Join(missed, fmt.Errorf("%s is slower than %d lines a second", w.name, target))
		}
	}
	return missed
}

func (b *bench) memory() error {
	if err := b.writeConf("limits", "", ""); err != nil {
		return err
	}
	var peaks []int64
	for _, lines := range []int{1_000_000, 10_000_000} {
		log, writer := io.Pipe()
		go func() { writer.CloseWithError(writeLog(writer, lines, false)) }()
		r, err := b.replay(b.dir, "limits.conf", "-", log)
		err = errors.Join(err, log.Close())
		if err != nil {
			return err
		}
		peaks = append(peaks, r.peak)
		fmt.Printf("memory: %d lines in %d MB\n", r.Requests, r.peak>>20)
	}
	if peaks[1] > peaks[0]*12/10 {
		return errors.New("ten million lines take over a fifth more memory than one million")
	}
	return nil
}
