-- An access policy that sells a limited stock, one unit to a buyer, over any number of nodes.
-- It reads $stock_item and $stock_buyer, and $redis_host, $redis_port and $redis_password.
local redis = require "resty.redis"

local UNKNOWN, SOLD_OUT = -1, 0

-- Redis runs a script as one step. A buyer who asks again gets the same claim.
local CLAIM = [[
    local claim = redis.call("HGET", KEYS[2], ARGV[1])
    if claim then return tonumber(claim) end
    local left = tonumber(redis.call("GET", KEYS[1]))
    if not left then return -1 end
    if left <= 0 then return 0 end
    redis.call("DECR", KEYS[1])
    claim = redis.call("INCR", KEYS[3])
    redis.call("HSET", KEYS[2], ARGV[1], claim)
    return claim
]]

-- nginx reads the first argument of a name, in any case, and most shops the last. So ?sku=phone&sku=tv would claim
-- a phone and buy a television.
---@param item string
---@return boolean
local function is_named_twice(item)
    local counts, names = {}, {}
    for name, value in string.gmatch(ngx.var.args or "", "([^&;=]+)=?([^&;]*)") do
        name = string.match(string.lower(ngx.unescape_uri(name)), "^ *([^[]*)")
        counts[name] = (counts[name] or 0) + 1
        if string.lower(value) == string.lower(item) then names[name] = true end
    end
    for name in pairs(names) do
        if counts[name] > 1 then return true end
    end
    return false
end

local var = ngx.var
local item, buyer = var.stock_item or "", var.stock_buyer or ""
if item == "" or buyer == "" or is_named_twice(item) then return ngx.exit(ngx.HTTP_BAD_REQUEST) end

local red = redis:new()
red:set_timeout(500)
local claim, err = red:connect(var.redis_host or "127.0.0.1", var.redis_port or 6379,
    { password = var.redis_password, pool_size = 64, backlog = 4096 })
if claim then
    claim, err = red:eval(CLAIM, 3, "stock:v1:left:" .. item, "stock:v1:claims:" .. item, "stock:v1:last:" .. item, buyer)
    red:set_keepalive()
end

-- Without Redis nobody knows what is left, so nothing is sold.
if not claim then
    ngx.log(ngx.ERR, "cannot claim stock: ", err)
    ngx.header["Retry-After"] = 1
    return ngx.exit(ngx.HTTP_SERVICE_UNAVAILABLE)
end
if claim == UNKNOWN then return ngx.exit(ngx.HTTP_NOT_FOUND) end
if claim == SOLD_OUT then return ngx.exit(ngx.HTTP_GONE) end
ngx.req.set_header("X-Stock-Claim", claim)
