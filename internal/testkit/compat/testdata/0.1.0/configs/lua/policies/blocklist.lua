-- As a rewrite or access policy, it refuses the addresses and users in the dict "blocklist".
-- As a content policy, it shows and changes that list. It needs $user_id, which is empty for a guest.
local list = assert(ngx.shared.blocklist, 'blocklist.lua needs the dict "blocklist"')

if ngx.get_phase() ~= "content" then
    local user = assert(ngx.var.user_id, "blocklist.lua needs $user_id")
    if list:get("address " .. ngx.var.remote_addr) or list:get("user " .. user) then
        return ngx.exit(ngx.HTTP_FORBIDDEN)
    end
    return
end

local function answer(status, text)
    ngx.status = status
    ngx.header["Content-Type"] = "text/plain"
    ngx.say(text)
end

local method, args = ngx.req.get_method(), ngx.req.get_uri_args()
if method == "GET" then
    local keys = list:get_keys(0)
    table.sort(keys)
    return answer(ngx.HTTP_OK, table.concat(keys, "\n"))
end

local shapes = {address = [[^(\d+(\.\d+){3}|[\da-f]*:[\da-f:]+)\z]], user = [[^[^\x00-\x1f]+\z]]}
local kind = args.address and "address" or "user"
local name, seconds = args[kind], tonumber(args.seconds or 3600) or 0
if type(name) ~= "string" or not ngx.re.find(name, shapes[kind]) or args.address and args.user or not (seconds >= 1) then
    return answer(ngx.HTTP_BAD_REQUEST, "give one address= or user=, and seconds= of 1 or more")
end

local ok, err
if method == "PUT" then
    -- A full list refuses a new entry, where set would drop an old one without a word.
    ok, err = list:safe_set(kind .. " " .. name, true, seconds)
elseif method == "DELETE" then
    ok, err = list:delete(kind .. " " .. name)
else
    ngx.header["Allow"] = "GET, PUT, DELETE"
    return ngx.exit(ngx.HTTP_NOT_ALLOWED)
end
answer(ok and ngx.HTTP_OK or ngx.HTTP_INSUFFICIENT_STORAGE, err or "ok")
