-- A content policy for public pages: the dict "pages", then Redis, then the location /origin.
-- It reads $redis_host, $redis_port and $redis_password.
local locks = require "resty.lock"
local redis = require "resty.redis"

local DICT_SECONDS, REDIS_SECONDS = 5, 60

local var, pages = ngx.var, ngx.shared.pages
if var.request_method ~= "GET" and var.request_method ~= "HEAD" then return ngx.exit(ngx.HTTP_NOT_ALLOWED) end
local key = "page:v1:" .. var.scheme .. "://" .. var.host .. var.request_uri

-- A page is its type, a line feed and its body.
local function answer(page, level)
    local type_end = page:find("\n", 1, true)
    ngx.header["Content-Type"], ngx.header["X-Cache"] = page:sub(1, type_end - 1), level
    ngx.print(page:sub(type_end + 1))
end

-- A Redis that is ill counts as empty.
local function ask_redis(command, ...)
    local red = redis:new()
    red:set_timeout(100)
    local reply, err = red:connect(var.redis_host or "127.0.0.1", var.redis_port or 6379, { password = var.redis_password })
    if reply then reply, err = red[command](red, ...) end
    if err then ngx.log(ngx.WARN, "the page cache does without Redis: ", err) else red:set_keepalive() end
    return reply ~= ngx.null and reply
end

local function shareable(res)
    local header = res.header
    local control = header["Cache-Control"] or ""
    control = (type(control) == "table" and table.concat(control, ",") or control):lower()
    return res.status == 200 and not (header["Set-Cookie"] or header["Content-Encoding"] or control:find("private") or control:find("no%-"))
end

-- Returns a page and its level, or else a response that is for this request alone.
local function fetch()
    local page = ask_redis("get", key)
    if page then return page, "redis" end
    -- The origin must not learn who asks, since all get its answer.
    for name in pairs(ngx.req.get_headers(0)) do
        if name ~= "host" then ngx.req.clear_header(name) end
    end
    local res = ngx.location.capture("/origin")
    if res.truncated or not shareable(res) then return nil, nil, res end
    page = (res.header["Content-Type"] or "") .. "\n" .. res.body
    ask_redis("set", key, page, "EX", REDIS_SECONDS)
    return page, "origin"
end

local known = pages:get(key)
if known then return answer(known, "dict") end

-- One request fetches. The others wait for it, and after 5 s fetch for themselves.
local lock = locks:new("pages", { timeout = 5 })
lock:lock("lock:" .. key)
local page, level, res = pages:get(key), "dict", nil
if not page then
    page, level, res = fetch()
    if page then pages:set(key, page, DICT_SECONDS) end
end
lock:unlock()
if page then return answer(page, level) end

if res.truncated then return ngx.exit(ngx.HTTP_BAD_GATEWAY) end
ngx.status = res.status
for name, value in pairs(res.header) do ngx.header[name] = value end
ngx.print(res.body)
