config "conf/recipes/greedy-client.conf"

test("greedy client: five logins a minute", function()
    expect(count(crowd(7, "POST /login"), { status = 200 }), 5)
    advance "30s"
    expect(request "POST /login", { status = 429, reason = "limit", rule = "logins" })
    advance "40s"
    expect(request "POST /login", { status = 200 })
end)

test("greedy client: a third search waits a second for a place", function()
    upstream("shop", { delay = "600ms" })
    expect(crowd(5, "GET /search"), {
        { time = 0.6 }, { time = 0.6 }, { time = 1.2, fate = "delayed" }, { time = 1.2 }, { status = 429, rule = "searches", time = 1 },
    })
end)

test("greedy client: uploads are metered by the byte", function()
    local upload = { body = ("x"):rep(8 * 1024 * 1024) }
    expect(crowd(3, "PUT /upload", upload), { { status = 200 }, { status = 200 }, { status = 429, rule = "uploads" } })
end)

config "conf/recipes/partner-quota.conf"

test("partner quota: the bank gets thirty calls a second, and nobody waits over five", function()
    local payments = crowd(160, "POST /pay")
    expect(count(payments, { status = 200, time = between(0, 5) }), 151)
    expect(count(payments, { status = 503, rule = "bank" }), 9)
    local got = calls "bank"
    expect(got[61].at - got[31].at, between(0.999, 1.001))
end)

---@param sku string
---@param buyer string|integer
---@param address? string
---@return table
local function buy(sku, buyer, address)
    return request("POST /buy?sku=" .. sku, { from = address, headers = { Cookie = "uid=" .. buyer } })
end

config "conf/recipes/stock.conf"

test("flash sale: two hundred phones, one to a buyer", function()
    expect(buy("phone", "ann"), { status = 200 })
    expect(buy("phone", "ann"), { status = 429, body = '{"refused_by": "one"}' })
    for i = 2, 200 do expect(buy("phone", i, "198.51.100." .. i), { status = 200 }) end
    expect(buy("phone", "bob"), { status = 429, body = '{"refused_by": "stock"}' })
    expect(#calls "shop", 200)
end)

test("flash sale: no other spelling gets round the stock", function()
    expect(buy("tv", "ann"), { status = 200 })
    for _, target in ipairs { "/buy/?sku=tv", "/BUY?sku=tv", "/buy.json?sku=%74v", "/buy;x?sku=TV" } do
        expect(request("POST " .. target, { headers = { Cookie = "uid=%61nn" } }), { status = 429, rule = "one" })
    end
    expect(buy("phone&sku=tv", "ann"), { status = 400 })
    expect(buy("tv", "bob; uid=ann"), { status = 400 })
    expect(request "GET /buying-guide", { status = 200 })
end)

test("flash sale: an order that the shop rejects gives its unit back", function()
    upstream("shop", 403)
    expect(buy("tv", "ann"), { status = 403 })
    upstream("shop", 200)
    expect(buy("tv", "ann"), { status = 200 })
end)

config "conf/recipes/fleet-limits.conf"

test("fleet limits: orders go out evenly, and a coupon needs a user", function()
    expect(crowd(11, "POST /order")[11], { status = 200, time = 0.01 })
    expect(request "POST /coupon", { status = 429, rule = "coupons" })
    expect(request("POST /coupon", { headers = { Cookie = "uid=ann" } }), { status = 200 })
end)

config "conf/recipes/write-behind.conf"

test("write behind: every spelling of the path meets the stock", function()
    for _, path in ipairs { "/buy/", "/BUY", "/buy.json", "/buy;x" } do
        expect(request("POST " .. path .. "?sku=none"), { status = 429, rule = "stock" })
    end
end)

test("write behind: an order that is placed in an outage arrives after it", function()
    upstream("shop", "down")
    local accepted = expect(request("POST /buy?sku=tv", { body = "one tv" }), { status = 202 })
    local ticket = require("cjson").decode(accepted.body).ticket
    advance "1m"
    expect(request("GET /order?ticket=" .. ticket), { status = 202 })
    upstream("shop", { status = 201, body = "placed" })
    advance "1m"
    expect(request("GET /order?ticket=" .. ticket), { status = 201, body = "placed" })
    expect(#calls "shop", 1)
    expect(calls("shop")[1], { method = "POST", body = "one tv" })
end)
