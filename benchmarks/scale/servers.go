package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

func sites(count int) string {
	var text strings.Builder
	for site := range count {
		fmt.Fprintf(&text, "server { listen 127.0.0.1:@PORT@; server_name shop%d.test *.shop%[1]d.test;\n", count-site)
		for i := range 19 {
			fmt.Fprintf(&text, "location /section%d/ { proxy_pass http://@ORIGIN@; proxy_set_header Host $host; }\n", i)
		}
		text.WriteString("location /ping { return 200 pong; } }\n")
	}
	return text.String()
}

// manyServers times -t, and compares the CPU of a request to the last server in alternating rounds.
func (b *bench) manyServers() (string, error) {
	const rounds = 7
	var servers [2]*server
	for i, count := range []int{1, 5000} {
		s, err := b.start(sites(count))
		servers[i] = s
		if err != nil {
			return "", err
		}
		defer s.Stop()
	}
	var loads, work []float64
	var costs [2][]float64
	for range rounds {
		began := time.Now()
		test := b.test(servers[1])
		if err := test.Run(); err != nil {
			return "", err
		}
		loads = append(loads, time.Since(began).Seconds())
		work = append(work, (test.ProcessState.UserTime() + test.ProcessState.SystemTime()).Seconds())
		for i, s := range servers {
			cost, err := b.requestCost(s)
			costs[i] = append(costs[i], cost)
			if err != nil {
				return "", err
			}
		}
	}
	median := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[rounds/2] }
	load := median(loads)
	one := median(costs[0])
	many := median(costs[1])
	used, err := servers[1].usage()
	return fmt.Sprintf("load in %.2f s (%.2f s of CPU), hold %.0f MB; "+
			"a request costs %.1f µs, and %.1f µs with one server", load, median(work), used.memory, many, one),
		cmp.Or(err, unless(load < 2, "under 2 s"), unless(many < 1.15*one, "a cost within 15%"))
}

func (b *bench) requestCost(s *server) (microseconds float64, err error) {
	before, beforeErr := s.usage()
	_, wait := b.load(1, "-H", "Host: shop1.test", s.url("/ping"))
	requests, loadErr := wait()
	after, err := s.usage()
	return (after.cpuSeconds - before.cpuSeconds) * 1e6 / float64(requests), cmp.Or(beforeErr, loadErr, err)
}
