package compat

import (
	"net/http"
	"strings"
	"time"
)

// clients is what a release's clients know when it stops. It is stored as clients.json.
type clients struct {
	Time    time.Time         `json:"time"`
	Tickets map[string]string `json:"tickets"` // by the id of the order
	// IdempotencyKeys is those that the origin has been sent, by the id of the order.
	IdempotencyKeys map[string]string `json:"idempotency_keys"`
	Cookies         map[string]string `json:"cookies"` // by visitor
	Audit           []map[string]any  `json:"audit"`   // as the admin API gave it
}

// The functions in this file put a release into the state that state_test.go expects.
// Each names what it leaves behind.

// sellStock leaves 7 of the 10 of "tv", and no coupons, since ann and bob have them.
func sellStock(c client) {
	for range 3 {
		c.get(http.StatusOK, "/buy?sku=tv")
	}
	c.get(http.StatusConflict, "/buy?sku=tv&old=409")
	c.get(http.StatusOK, "/coupon?uid=ann")
	c.get(http.StatusOK, "/coupon?uid=bob")
}

type ticketBody struct {
	Ticket, State string
	Position      int
}

// enqueue orders a phone. statuses is the origin's answers, such as "old=403&new=201".
func enqueue(c client, id, statuses string) ticketBody {
	c.Helper()
	line := "POST /queue?sku=phone&uid=ann&id=" + id + "&" + statuses
	r := c.want(http.StatusAccepted, line, "body of "+id, "Idempotency-Key: key-"+id)
	return decode[ticketBody](c.T, r.body)
}

// fillQueue leaves a paused queue with one order sold, one rejected, two parked and three waiting.
// All but the rejected one hold a phone, so 4 of the 10 are left.
func fillQueue(c client, shop *origin, known *clients) {
	add := func(id, statuses string) { known.Tickets[id] = enqueue(c, id, statuses).Ticket }
	add("to-retry", "old=403&new=201")
	add("to-drop", "old=401")
	add("sold", "old=201")
	add("rejected", "old=422")
	c.get(http.StatusUnprocessableEntity, "/order?wait=20s&ticket="+known.Tickets["rejected"])
	for _, o := range shop.delivered() {
		known.IdempotencyKeys[o.id] = o.idempotencyKey
	}

	c.admin("PUT queues/orders", `{"state": "paused", "reason": "upgrade"}`)
	add("first", "new=201")
	add("second", "new=422")
	add("third", "new=201")
}

// fillRooms leaves ann and bob inside the sale, carol and dave in its line, and erin early for the launch.
func fillRooms(c client, known *clients) {
	c.admin("PUT rooms/sale", `{"active": 2}`)
	visit := func(visitor, room string, status int) {
		known.Cookies[visitor], _, _ = strings.Cut(c.get(status, room).header.Get("Set-Cookie"), ";")
	}
	visit("ann", "/sale", http.StatusOK)
	visit("bob", "/sale", http.StatusOK)
	visit("carol", "/sale", http.StatusServiceUnavailable)
	visit("dave", "/sale", http.StatusServiceUnavailable)
	visit("erin", "/launch", http.StatusServiceUnavailable)
}

// setOverrides leaves two switches on and one withdrawn, a stock of 2 for "gift", and a breaker forced open.
func setOverrides(c client) {
	c.admin("PUT switches/read_only", `{"state": "on", "reason": "database failover"}`)
	c.admin("PUT switches/promo", `{"state": "on", "for": "50y"}`)
	c.admin("PUT switches/withdrawn", `{"state": "on"}`)
	c.admin("PUT switches/withdrawn", `{"state": "auto"}`)
	c.admin("PUT limits/stock", `{"key": "gift", "max": 2}`)
	c.admin("PUT upstreams/backup/breaker", `{"state": "open"}`)
}

// fillCache leaves a plain page, a 404, two variants of one page, and two pages under one prefix.
func fillCache(c client) {
	c.get(http.StatusOK, "/page/plain")
	c.get(http.StatusNotFound, "/page/missing?old=404")
	c.get(http.StatusOK, "/page/vary", "Accept-Language: en")
	c.get(http.StatusOK, "/page/vary", "Accept-Language: zh")
	c.get(http.StatusOK, "/page/sale/1")
	c.get(http.StatusOK, "/page/sale/2")
}

// chargeSharedLimits leaves 10,000 tokens, a leaky bucket that is busy for decades, one request in each
// window, ann as the only distinct value, and a request in progress.
func chargeSharedLimits(c client, shop *origin) {
	c.get(http.StatusOK, "/token?cost=90000")
	c.get(http.StatusOK, "/leaky?cost=20000")
	for range 2 {
		c.get(http.StatusOK, "/fixed")
		c.get(http.StatusOK, "/sliding")
	}
	c.get(http.StatusOK, "/fixed_distinct?uid=ann")
	c.get(http.StatusOK, "/sliding_distinct?uid=ann")
	go func() { _, _ = c.do("GET /concurrent?hang", "") }()
	c.eventually("a request is in progress", shop.isHanging)
}

func readAudit(c client) []map[string]any {
	c.Helper()
	return decode[struct{ Entries []map[string]any }](c.T, c.admin("GET audit", "").body).Entries
}
