-- An access policy for the day of a sale. It needs three limit zones:
-- shoppers, buyers and crawlers.
local edge = require "edge"

-- Checkout has its own allowance, so that browsing can never use it up.
local zone = "buyers"

if edge.priority() ~= "critical" then
    zone = "shoppers"

    -- A crawler has one allowance over all its addresses. Past it, it gets a
    -- cached page or an empty one, and costs the origin nothing.
    local crawler = edge.crawler()
    if crawler then
        if edge.limit("crawlers", crawler) then return end
        return edge.fallback("limit")
    end
end

local ok, retry_after = edge.limit(zone, ngx.var.binary_remote_addr)
if not ok then
    ngx.header["Retry-After"] = retry_after
    return ngx.exit(ngx.HTTP_TOO_MANY_REQUESTS)
end
