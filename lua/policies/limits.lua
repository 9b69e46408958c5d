-- An access policy that limits each address and each signed-in user.
-- It needs the limit zones "addresses" and "users", and $user_id, which is empty for a guest.
local edge = require "edge"

local user = assert(ngx.var.user_id, "limits.lua needs $user_id")

-- The address pays first, so that making up user ids gains nothing.
local ok, retry_after = edge.limit("addresses", ngx.var.binary_remote_addr)
if ok and user ~= "" then
    ok, retry_after = edge.limit("users", user)
end

if not ok then
    ngx.header["Retry-After"] = retry_after
    return ngx.exit(ngx.HTTP_TOO_MANY_REQUESTS)
end
