config "conf/recipes/cache-avalanche.conf"

test("avalanche: a crowd on one missing page makes one call", function()
    upstream("shop", { delay = "1s", body = "the page" })
    expect(count(crowd(100, "GET /item/7"), { body = "the page", time = 1 }), 100)
    expect(#calls "shop", 1)
end)

test("avalanche: a page that is missing is asked for every ten seconds", function()
    upstream("shop", 404)
    expect(count(crowd(5, "GET /nothing"), { status = 404 }), 5)
    advance "11s"
    request "GET /nothing"
    expect(#calls "shop", 2)
end)

test("avalanche: a shopper who is signed in neither reads nor fills the cache", function()
    upstream("shop", function(call) return { body = call.headers.cookie or "a guest" } end)
    local ann = { headers = { Cookie = "member=ann" } }
    expect(request("GET /", ann), { body = "member=ann", cache = "BYPASS" })
    expect(request "GET /", { body = "a guest", cache = "MISS" })
    expect(request("GET /", ann), { body = "member=ann" })
end)

config "conf/recipes/fleet-cache.conf"

test("fleet cache: a page in use is refreshed before it expires", function()
    request "GET /item/7"
    for _ = 1, 150 do
        advance "1s"
        expect(request "GET /item/7", { cache = "HIT" })
    end
    expect(#calls "shop", between(3, 6))
end)
