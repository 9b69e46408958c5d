package http2

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http2/hpack"

	"github.com/edge/edge/internal/transport/httpmsg"
)

func TestPackingATableChangesNoField(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	var table headerTable
	for range 3000 {
		if random.IntN(100) == 0 {
			encoder.SetMaxDynamicTableSize(0)
			encoder.SetMaxDynamicTableSize(headerTableSize >> random.IntN(3))
		}
		var sent, got []hpack.HeaderField
		block.Reset()
		for range 1 + random.IntN(20) {
			size := random.IntN(2) + random.IntN(500)/499*random.IntN(5000)
			sent = append(sent, hpack.HeaderField{Name: fmt.Sprint(random.IntN(70)), Value: strings.Repeat("é", size)})
			_ = encoder.WriteField(sent[len(sent)-1]) // into memory
		}
		err := table.decode(block.Bytes(), func(f hpack.HeaderField) { got = append(got, f) })
		if err != nil || !slices.Equal(got, sent) {
			t.Fatalf("got %v, %v; want %v", got, err, sent)
		}
		if random.IntN(3) == 0 {
			table.pack()
		}
	}
}

func TestAnIdleConnectionPacksItsTable(t *testing.T) {
	run(t, func(head *httpmsg.Head, client httpmsg.Client) {
		if got := head.Header.Get("Cookie"); string(got) != "cart=1" {
			t.Errorf("the cookie is %q", got)
		}
		shop(head, client)
	}, func(p *peer) {
		isPacked := func() bool {
			p.conn.table.mu.Lock()
			defer p.conn.table.mu.Unlock()
			return p.conn.table.decoder == nil
		}
		for range 3 {
			p.want(fmt.Sprint("HEADERS ", p.get("/", "cookie", "cart=1"), " :status=200 END"))
			time.Sleep(packAfter - 1)
			early := isPacked()
			time.Sleep(2 * time.Nanosecond)
			if early || !isPacked() {
				t.Errorf("packed: %v just before its time, and %v after", early, isPacked())
			}
		}
	})
}
