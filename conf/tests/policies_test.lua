config "conf/tests/policies.conf"

local fake_redis = require "fake_redis"
local REDIS = "10.0.0.9:6379"

---@param user string
---@return table
local function as(user) return { headers = { Cookie = "session=" .. user } } end

test("limits: a user is limited on all its addresses", function()
    expect(count(crowd(5, "GET /", as "ann"), { status = 200 }), 3)
    expect(request("GET /", { from = "198.51.100.7", headers = as("ann").headers }), { status = 429, rule = "users" })
    expect(request("GET /", as "bob"), { status = 200 })
end)

test("limits: making up users gains nothing", function()
    for i = 1, 10 do request("GET /", as("user" .. i)) end
    expect(request("GET /", as "another"), { status = 429, rule = "addresses", headers = { ["Retry-After"] = "1" } })
end)

test("limits: an IPv6 /64 is one address", function()
    for i = 1, 10 do request("GET /", { from = "2001:db8::" .. i }) end
    expect(request("GET /", { from = "2001:db8::ffff" }), { status = 429 })
    expect(request("GET /", { from = "2001:db8:0:1::1" }), { status = 200 })
end)

test("blocklist: a ban holds until it expires", function()
    expect(request "PUT /blocklist?address=198.51.100.7&seconds=600", { status = 200 })
    expect(request "GET /blocklist", { body = "address 198.51.100.7\n" })
    advance "599s"
    expect(request("GET /", { from = "198.51.100.7" }), { status = 403, reason = "policy" })
    advance "2s"
    expect(request("GET /", { from = "198.51.100.7" }), { status = 200 })
end)

test("blocklist: a user can be banned, and let back in", function()
    request "PUT /blocklist?user=ann"
    expect(request("GET /", as "ann"), { status = 403 })
    request "DELETE /blocklist?user=ann"
    expect(request("GET /", as "ann"), { status = 200 })
    expect(request "PUT /blocklist?address=nonsense", { status = 400 })
end)

test("stock: each buyer claims one unit, until none is left", function()
    redis(REDIS, fake_redis { ["stock:v1:left:tv"] = "2" })
    for _, buyer in ipairs { "ann", "bob", "ann" } do
        expect(request("POST /buy?sku=tv", as(buyer)), { status = 200 })
    end
    expect(request("POST /buy?sku=tv", as "cy"), { status = 410 })
    expect(request("POST /buy?sku=radio", as "cy"), { status = 404 })
    expect(request "POST /buy?sku=tv", { status = 400 })
    local function claim(number) return { headers = { ["X-Stock-Claim"] = number } } end
    expect(calls "shop", { claim "1", claim "2", claim "1", false })
end)

test("stock: without Redis nothing is sold", function()
    expect(request("POST /buy?sku=tv", as "ann"), { status = 503, time = 0 })
    upstream(REDIS, "hang")
    expect(request("POST /buy?sku=tv", as "ann"), { status = 503, time = 0.5 })
    expect(logged(), containing "cannot claim stock: timeout")
    expect(#calls "shop", 0)
end)

test("tiered cache: a page comes from the origin, the dict, and then Redis", function()
    redis(REDIS, fake_redis {})
    upstream("shop", { body = "the page", delay = "100ms" })
    local function from(level) return { body = "the page", headers = { ["X-Cache"] = level } } end
    expect(crowd(3, "GET /items/7", as "ann"), { from "origin", from "dict", from "dict" })
    advance "6s"
    expect(request "GET /items/7", from "redis")
    expect(calls "shop", { { uri = "/items/7", headers = { Cookie = false } }, false })
end)

test("tiered cache: a private page is never shared", function()
    upstream("shop", { headers = { ["Set-Cookie"] = "session=new" } })
    crowd(2, "GET /items/7")
    expect(#calls "shop", 2)
end)
