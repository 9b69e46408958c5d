package main

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const connCount = 15_000

// connSet is connections that have each sent one request.
type connSet []net.Conn

func (c *connSet) join(s *server, path string) error {
	conn, err := net.Dial("tcp", "127.0.0.1:"+strconv.Itoa(s.Port))
	if err != nil {
		return err
	}
	*c = append(*c, conn)
	_, err = fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: shop.test\r\n\r\n", path)
	return cmp.Or(err, conn.SetDeadline(time.Now().Add(time.Minute)))
}

func (c *connSet) leave() {
	for _, conn := range *c {
		_ = conn.Close()
	}
}

func expectDone(conn net.Conn) error {
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return cmp.Or(err, unless(string(body) == "done", "the answer was "+response.Status))
}

// kilobytesEach is the growth of the server's peak resident memory.
func kilobytesEach(before, after usage) float64 {
	return (after.peak - before.memory) * 1000 / connCount
}

func (b *bench) idleConnections() (string, error) {
	s, err := b.start("server { listen 127.0.0.1:@PORT@; return 200 done; }")
	if err != nil {
		return "", err
	}
	defer s.Stop()
	var c connSet
	defer c.leave()
	before, err := s.usage()
	for err == nil && len(c) < connCount {
		err = c.join(s, "/")
		if err == nil {
			err = expectDone(c[len(c)-1])
		}
	}
	after, usageErr := s.usage()
	each := kilobytesEach(before, after)
	return fmt.Sprintf("%.1f KB each", each),
		cmp.Or(err, usageErr, unless(after.openFiles >= connCount, "all still open"), unless(each < 12, "under 12 KB"))
}

func (b *bench) sleepers() (string, error) {
	s, err := b.start(`lua_shared_dict counts 1m;
		server { listen 127.0.0.1:@PORT@ backlog=4096;
			location /most { content_by_lua_block { ngx.print(ngx.shared.counts:get("most")) } }
			location / { content_by_lua_block {
				local counts = ngx.shared.counts
				counts:set("most", math.max(counts:incr("asleep", 1, 0), counts:get("most") or 0))
				assert(pcall(function() ngx.sleep(10) end))
				counts:incr("asleep", -1)
				ngx.print("done")
			} }
		}`)
	if err != nil {
		return "", err
	}
	defer s.Stop()
	var c connSet
	defer c.leave()
	before, err := s.usage()
	for err == nil && len(c) < connCount {
		err = c.join(s, "/")
	}
	for i := 0; err == nil && i < len(c); i++ {
		err = expectDone(c[i])
	}
	after, usageErr := s.usage()
	var most strings.Builder
	_, fetchErr := fetch(http.MethodGet, s.url("/most"), nil, &most)
	each := kilobytesEach(before, after)
	return fmt.Sprintf("%.1f KB each, with %s asleep at once", each, &most),
		cmp.Or(err, usageErr, fetchErr, unless(most.String() == strconv.Itoa(connCount), "all asleep at once"),
			unless(each < 40, "under 40 KB"))
}
