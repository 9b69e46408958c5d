-- An HTTP/1 client on cosockets, with the interface of lua-resty-http.
local bodies = require "resty.http_body"
local dial = require "resty.http_dial"
local message = require "resty.http_message"
local new_headers = require("resty.http_headers").new

local mentions = message.mentions

local MAX_INTERIM = 16
local EXPECTS_BODY = { POST = true, PUT = true, PATCH = true }
local HAS_REQUEST = {
    set = true, server_rewrite = true, rewrite = true, access = true, content = true, header_filter = true, body_filter = true,
    log = true, balancer = true,
}
local HOP_BY_HOP = {
    ["connection"] = true, ["keep-alive"] = true, ["proxy-authenticate"] = true, ["proxy-authorization"] = true, ["te"] = true,
    ["trailers"] = true, ["transfer-encoding"] = true, ["upgrade"] = true, ["content-length"] = true,
}

local _M = { _VERSION = "0.17.2" }
_M._USER_AGENT = "lua-resty-http/" .. _M._VERSION .. " (Lua) ngx_lua/10023"

local class = { __index = _M }

local logs_heads = false

function _M.debug(on) logs_heads = on == true end
function _M.transfer_encoding_is_chunked(headers) return mentions(headers["Transfer-Encoding"], "chunked") end

function _M.new()
    -- unanswered counts the requests whose responses have not been read to their ends.
    return setmetatable({ sock = ngx.socket.tcp(), keepalive = true, unanswered = 0 }, class)
end

function _M:set_timeout(timeout) return self.sock:settimeout(timeout) end
function _M:set_timeouts(connect, send, read) return self.sock:settimeouts(connect, send, read) end
function _M:get_reused_times() return self.sock:getreusedtimes() end
function _M:close() return self.sock:close() end
function _M:parse_uri(uri, query_in_path) return dial.parse_uri(uri, query_in_path) end
function _M:get_proxy_uri(scheme, host) return (dial.proxy_for(self.proxy_opts, scheme, host)) end

function _M:set_proxy_options(options)
    self.proxy_opts = {}
    for name, value in pairs(options) do self.proxy_opts[name] = value end
end

local function begin(self, host, port)
    self.host, self.port, self.keepalive, self.unanswered = host, tonumber(port), true, 0
    self.ssl, self.path_prefix, self.http_proxy_auth = false, nil, nil
end

function _M:connect(host, ...)
    if type(host) == "table" then
        begin(self)
        return dial.connect(self, host)
    end
    return self:tcp_only_connect(host, ...)
end

function _M:tcp_only_connect(host, ...)
    begin(self, host, (...))
    return self.sock:connect(host, ...)
end

function _M:connect_proxy(uri, scheme, host, port, authorization)
    begin(self, host, port)
    return dial.through_proxy(self.sock, uri, scheme, host, port, authorization, { pool = table.concat({ uri, scheme, host, port }, "\n") })
end

function _M:ssl_handshake(...)
    self.ssl = true
    return self.sock:sslhandshake(...)
end

function _M:set_keepalive(...)
    if self.keepalive and self.unanswered == 0 then return self.sock:setkeepalive(...) end
    -- The rest of a response would be taken for the next caller's.
    local ok, err = self.sock:close()
    if not ok then return nil, err end
    if self.keepalive then return nil, "unread data in buffer" end
    return 2, "connection must be closed"
end

local function complete_headers(self, params, method)
    local headers, body = new_headers(), params.body
    for name, value in pairs(params.headers or {}) do headers[name] = value end

    if mentions(headers["Transfer-Encoding"], "chunked") then
        headers["Content-Length"] = nil
    elseif not headers["Content-Length"] then
        if type(body) == "function" then return nil, "Request body is a function but a length or chunked encoding is not specified" end
        if body ~= nil then
            headers["Content-Length"] = bodies.length(body)
        elseif EXPECTS_BODY[method] then
            return nil, "Request body is nil but " .. method
                .. ' method expects a body. Use an empty string "" if you want to send an empty body.'
        end
    end
    if not headers["Host"] then
        if not self.host or self.host:find("^unix:") then
            return nil, "Unable to generate a useful Host header for a unix domain socket. Please provide one."
        end
        local usual = not self.port or self.port == (self.ssl and 443 or 80)
        headers["Host"] = usual and self.host or self.host .. ":" .. self.port
    end
    headers["User-Agent"] = headers["User-Agent"] or _M._USER_AGENT
    headers["Proxy-Authorization"] = headers["Proxy-Authorization"] or self.http_proxy_auth
    if params.version == 1.0 and not headers["Connection"] then headers["Connection"] = "Keep-Alive" end
    if HAS_REQUEST[ngx.get_phase()] and not headers["traceparent"] then headers["traceparent"] = ngx.var.http_traceparent end
    return headers
end

local function method_of(params) return string.upper(params.method or "GET") end

local function awaits_continue(params)
    for name, value in pairs(params.body and params.headers or {}) do
        if string.lower(name) == "expect" then return mentions(value, "100-continue") end
    end
    return false
end

function _M:send_request(params)
    local method, query, body = method_of(params), params.query or "", params.body
    local headers, err = complete_headers(self, params, method)
    if not headers then return nil, err end

    if type(query) == "table" then query = ngx.encode_args(query) end
    if query ~= "" and string.sub(query, 1, 1) ~= "?" then query = "?" .. query end
    local head = message.format_head(method, (self.path_prefix or "") .. (params.path or "/") .. query, params.version, headers)
    if logs_heads then ngx.log(ngx.DEBUG, head) end
    if mentions(headers["Connection"], "close") then self.keepalive = false end
    if type(body) == "boolean" then body = tostring(body) end
    if awaits_continue(params) then body = nil end

    self.unanswered = self.unanswered + 1
    local streamed = type(body) == "function"
    local ok, err, partial = self.sock:send({ head, not streamed and body or "" })
    if ok and streamed then ok, err, partial = bodies.send(self.sock, body) end
    if not ok then return nil, err, partial end
    return true
end

-- Skips interim responses, and sends a body that has waited for one.
local function read_final_head(self, params)
    local withheld = awaits_continue(params)
    for _ = 1, MAX_INTERIM do
        local res, err, version = message.read_head(self.sock)
        if not res then return nil, err end
        if res.status >= 200 or res.status == 101 then
            local connection = res.headers["Connection"]
            if withheld or res.status == 101 or mentions(connection, "close") or version < 1.1 and not mentions(connection, "keep-alive") then
                self.keepalive = false
            end
            return res
        end
        if withheld and res.status == 100 then
            withheld = false
            local ok, err = bodies.send(self.sock, params.body)
            if not ok then return nil, err end
        end
    end
    return nil, "too many interim responses"
end

local function declared_length(value)
    if type(value) == "table" then
        for _, other in ipairs(value) do
            if other ~= value[1] then return nil end
        end
        value = value[1]
    end
    return tonumber(string.match(value, "^(%d+)%s*$") or "")
end

local function read_body(res) return bodies.read_all(res.body_reader) end

function _M:read_response(params)
    local res, err = read_final_head(self, params)
    if not res then return nil, err end

    local trailers
    local function done(fields) trailers, self.unanswered = fields, self.unanswered - 1 end
    local headers, status = res.headers, res.status
    res.has_body = method_of(params) ~= "HEAD" and status >= 200 and status ~= 204 and status ~= 304
    if not res.has_body then
        res.body_reader = bodies.none
        done()
    elseif mentions(headers["Transfer-Encoding"], "chunked") then
        res.body_reader = bodies.chunked(self.sock, nil, done)
    elseif headers["Content-Length"] then
        local length = declared_length(headers["Content-Length"])
        if not length then return nil, "invalid Content-Length" end
        res.body_reader = bodies.sized(self.sock, length, nil, done)
    else
        res.body_reader, self.keepalive = bodies.until_closed(self.sock), false
    end

    res.read_body = read_body
    function res.read_trailers()
        if not trailers then return nil, "no trailers" end
        for name, value in pairs(trailers) do headers[name] = headers[name] or value end
    end
    return res
end

function _M:request(params)
    local ok, err = self:send_request(params)
    if not ok then return nil, err end
    return self:read_response(params)
end

-- Each response is read when one of its fields is first used.
function _M:request_pipeline(requests)
    for _, params in ipairs(requests) do
        if awaits_continue(params) then return nil, "Cannot pipeline request specifying Expect: 100-continue" end
    end
    local responses = {}
    for i, params in ipairs(requests) do
        local ok, err = self:send_request(params)
        if not ok then return nil, err end
        responses[i] = setmetatable({}, { __index = function(pending, key)
            setmetatable(pending, nil)
            local res, err = self:read_response(params)
            if not res then ngx.log(ngx.ERR, err) end
            for name, value in pairs(res or {}) do pending[name] = value end
            return pending[key]
        end })
    end
    return responses
end

function _M:request_uri(uri, given)
    local parts, err = dial.parse_uri(uri, false)
    if not parts then return nil, err end
    local params = { path = parts[4], query = parts[5] }
    for name, value in pairs(given or {}) do params[name] = value end
    params.scheme, params.host, params.port = parts[1], parts[2], parts[3]

    local ok, err = self:connect(params)
    if not ok then return nil, err end
    local res, err = self:request(params)
    if res then res.body, err = res:read_body() end
    if err or params.keepalive == false then
        self:close()
    else
        self:set_keepalive(params.keepalive_timeout, params.keepalive_pool)
    end
    if err then return nil, err end
    return res, nil
end

function _M:get_client_body_reader(size, sock, headers)
    if not sock then
        local ok, made, err = pcall(ngx.req.socket)
        if not ok then return nil, made end
        if not made then return nil, err ~= "no body" and err or nil end
        sock = made
    end
    headers = headers or ngx.req.get_headers()
    size = size or 65536
    local length = headers["Content-Length"]
    if length then return bodies.sized(sock, tonumber(length), size, bodies.none) end
    if _M.transfer_encoding_is_chunked(headers) then return bodies.chunked(sock, size, bodies.none) end
end

function _M:proxy_request(size)
    return self:request({
        method = ngx.req.get_method(), headers = ngx.req.get_headers(), body = self:get_client_body_reader(size),
        path = ngx.var.uri:gsub("[%%?#]", ngx.escape_uri) .. ngx.var.is_args .. (ngx.var.query_string or ""),
    })
end

function _M:proxy_response(res, size)
    if not res then return ngx.log(ngx.ERR, "no response provided") end
    ngx.status = res.status
    for name, value in pairs(res.headers) do
        if not HOP_BY_HOP[string.lower(name)] then ngx.header[name] = value end
    end
    repeat
        local piece, err = res.body_reader(size)
        if piece then piece, err = ngx.print(piece) end
        if err then ngx.log(ngx.ERR, err) end
    until not piece
end

-- These fail without an error when they are called on the module, and not on a client.
for _, name in ipairs({ "connect", "tcp_only_connect", "ssl_handshake", "set_timeout", "set_timeouts", "set_keepalive", "get_reused_times", "close" }) do
    local method = _M[name]
    _M[name] = function(self, ...)
        if not self.sock then return nil, "not initialized" end
        return method(self, ...)
    end
end

return _M
