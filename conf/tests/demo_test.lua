-- Run these from the repository's root:  edge test conf/tests
config "conf/edge.conf"

local googlebot = { ["User-Agent"] = "Googlebot/2.1" }

test("a page comes from the demo's origin, and then from the cache", function()
    expect(request "GET /item/7", { status = 200, cache = "MISS", body = containing "<h1>/item/7</h1>" })
    expect(request "GET /item/7", { status = 200, cache = "HIT" })
end)

test("a shopper has twenty requests at once, and ten a second", function()
    expect(count(crowd(25, "GET /"), { status = 200 }), 20)
    expect(request "GET /", { status = 429, reason = "policy", rule = "shoppers", headers = { ["Retry-After"] = "1" } })
    expect(request("GET /", { from = "198.51.100.7" }), { status = 200 })
    advance "1s"
    expect(count(crowd(25, "GET /"), { status = 200 }), 10)
end)

test("browsing does not use up checkout", function()
    crowd(25, "GET /")
    expect(request "POST /checkout", { status = 200, priority = "critical" })
end)

test("a crawler has one allowance over its network, and past it gets old pages", function()
    for i = 1, 10 do
        expect(request("GET /item/" .. i, { from = "66.249.66." .. i, headers = googlebot }), { fate = "passed" })
    end
    expect(request("GET /item/1", { from = "66.249.66.99", headers = googlebot }), { status = 200, fallback = "stale" })
    expect(request("GET /new", { from = "66.249.66.99", headers = googlebot }), { status = 503, fallback = "empty" })
end)

test("a crawler's name lifts no limit", function()
    crowd(20, "GET /")
    expect(request("GET /", { headers = googlebot }), { status = 429, rule = "shoppers" })
    expect(request("POST /login", { headers = googlebot }), { status = 429, rule = "shoppers" })
end)

test("those who borrow a crawler's name do not use up its allowance", function()
    crowd(20, "GET /borrowed", { from = "66.249.66.1", headers = googlebot })
    for i = 1, 20 do
        request("GET /borrowed/" .. i, { from = "198.51.100." .. i, headers = googlebot })
    end
    expect(request("GET /new", { from = "66.249.66.2", headers = googlebot }), { fate = "passed" })
end)

test("read_only stops every write but checkout", function()
    switch("read_only", "on")
    expect(request "POST /cart", { status = 503, reason = "switch", rule = "read_only" })
    expect(request "POST /checkout", { status = 200 })
    expect(request "GET /", { status = 200 })
end)

test("errors turn the recommendations off, until the shop is well again", function()
    upstream("shop", 500)
    for _ = 1, 30 do
        request "GET /item/7"
        advance "500ms"
    end
    expect(switch "no_recommendations", "on")
    upstream("shop", 200)
    expect(request "GET /recommendations", { body = "[]", reason = "switch" })
    advance "1m"
    expect(switch "no_recommendations", "off")
end)

config "conf/flash-sale.conf"

test("the sale sells its twenty televisions, and every order reaches the shop", function()
    local orders = {}
    for i = 1, 25 do
        orders[i] = send("POST /buy?sku=tv", { from = "198.51.100." .. i })
    end
    wait(orders)
    expect(count(orders, { status = 202 }), 20)
    expect(count(orders, { status = 410, body = "Sold out.\n" }), 5)
    expect(request "POST /BUY.json?sku=%74v", { status = 410 })
    advance "10s"
    expect(#calls "shop", 20)
end)
