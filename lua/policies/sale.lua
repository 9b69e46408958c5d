-- An access policy for the day of a sale. It needs three limit zones:
-- shoppers, buyers and crawlers.
local edge = require "edge"

-- Checkout has its own allowance, so that browsing can never use it up.
local zone = edge.priority() == "critical" and "buyers" or "shoppers"

-- Anybody can call itself a crawler, so every address pays first.
local ok, retry_after = edge.limit(zone, ngx.var.binary_remote_addr)
if not ok then
    ngx.header["Retry-After"] = retry_after
    return ngx.exit(ngx.HTTP_TOO_MANY_REQUESTS)
end

local crawler = zone == "shoppers" and edge.crawler()
if not crawler then return end

-- A crawler has one allowance in each network, a /24 or a /48, so that an impostor uses up only its own.
-- An address pays double, and so takes at most half of that. The zone needs a capacity of 2 or more.
local address = ngx.var.remote_addr
local network = address:match("^%d+%.%d+%.%d+%.") or address:match("^%x*:%x*:%x*") or address
if not (edge.limit("crawlers", address, 2) and edge.limit("crawlers", crawler .. " " .. network)) then
    -- It gets a cached page or an empty one, and costs the origin nothing.
    return edge.fallback("limit")
end
