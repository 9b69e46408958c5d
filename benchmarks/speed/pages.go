package main

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"strings"
)

var (
	page    = listing(16 << 10)
	product = listing(2 << 10)
	busy    = strings.Repeat("busy", 512)
	review  = "rating=5&text=" + url.QueryEscape(prose(rand.New(rand.NewPCG(1, 1)), 700)[:4<<10])
)

var words = strings.Fields(`the a of and with for is was very not but size colour fabric cotton wool leather shoes
	jacket delivery order parcel arrived early late fits small large comfortable warm light price value quality
	stitching returned exchange recommend daughter husband gift winter summer washed twice still looks new picture
	darker than expected service friendly would buy again from this shop on in it after before week month`)

func prose(random *rand.Rand, count int) string {
	chosen := make([]string, count*2)
	for i := range chosen {
		chosen[i] = words[random.IntN(len(words))]
	}
	return strings.Join(chosen, " ")
}

// listing returns HTML that compresses about as well as a shop's does.
func listing(size int) string {
	const item = `<li class="product-card"><a href="/products/%d"><img src="/media/%x.jpg" alt="%s"></a>` +
		`<p class="description">%s</p><span class="price">%d.%02d</span></li>` + "\n"
	random := rand.New(rand.NewPCG(1, 1))
	var html strings.Builder
	for html.Len() < size {
		fmt.Fprintf(&html, item, random.IntN(100_000), random.Uint64(), prose(random, 1), prose(random, 6),
			random.IntN(300), random.IntN(100))
	}
	return html.String()[:size]
}
