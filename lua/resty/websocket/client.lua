-- resty.websocket.client: opens a WebSocket to a ws:// or wss:// address.
local client, wrap = require("resty.websocket.connection").class(false)
local random_bytes = require("resty.random").bytes

local LONGEST_HEADER = 65536

local option_types = {
    {"server_name", "string", "SSL server_name must be a string"},
    {"headers", "table", "custom headers must be a table"},
    {"host", "string", "custom host header must be a string"},
    {"key", "string", "custom Sec-WebSocket-Key must be a string"},
}

function client.new(_, options)
    options = options or {}
    return wrap(ngx.socket.tcp(), options, not options.send_unmasked)
end

-- A Unix socket has no port.
local function parse(uri)
    local scheme, rest = uri:match("^(wss?)://(%C+)$")
    if not scheme then
        return nil
    end
    local target = {secure = scheme == "wss"}
    target.host, target.path = rest:match("^(unix:[^:]+):(.*)")
    if not target.host then
        target.host, target.port, target.path = rest:match("^([^:/]+):?(%d*)(.*)")
        target.port = tonumber(target.port or "") or target.secure and 443 or 80
    end
    return target.host and target
end

local function dial(sock, target, options)
    local pool = {pool = options.pool, pool_size = options.pool_size, backlog = options.backlog}
    if target.port then
        return sock:connect(target.host, target.port, pool)
    end
    return sock:connect(target.host, pool)
end

-- Returns what went wrong, as does the next.
local function start_tls(sock, target, options)
    if options.client_cert then
        assert(options.client_priv_key, "client_priv_key must be provided with client_cert")
        local ok, err = sock:setclientcert(options.client_cert, options.client_priv_key)
        if not ok then
            return "failed to set TLS client certificate: " .. err
        end
    end
    local ok, err = sock:sslhandshake(false, options.server_name or options.host or target.host, options.ssl_verify)
    return not ok and "ssl handshake failed: " .. err
end

local function send_request(sock, target, options)
    local lines = {"GET " .. (target.path == "" and "/" or target.path) .. " HTTP/1.1"}
    local function add(name, value)
        lines[#lines + 1] = value and name .. ": " .. value or nil
    end
    add("Upgrade", "websocket")
    add("Host", options.host or target.port and target.host .. ":" .. target.port or "unix_sock")
    add("Sec-WebSocket-Key", options.key or ngx.encode_base64(random_bytes(16)))
    add("Sec-WebSocket-Protocol",
        type(options.protocols) == "table" and table.concat(options.protocols, ",") or options.protocols)
    add("Sec-WebSocket-Version", 13)
    add("Origin", options.origin)
    add("Connection", "Upgrade")
    for _, line in ipairs(options.headers or {}) do
        lines[#lines + 1] = line
    end
    local sent, err = sock:send(table.concat(lines, "\r\n") .. "\r\n\r\n")
    return not sent and "failed to send the handshake request: " .. err
end

local function receive_response(sock)
    local read = sock:receiveuntil("\r\n\r\n")
    local header, err = read(LONGEST_HEADER)
    if not header or #header >= LONGEST_HEADER then
        return nil, "failed to receive response header: " .. (err or "too long")
    elseif not header:find("^%s*HTTP/1%.1%s") then
        return nil, "bad HTTP response status line: " .. header
    end
    return 1, nil, header
end

function client:connect(uri, options)
    options = options or {}
    local target = parse(uri)
    if not target then
        return nil, "bad websocket uri"
    end
    for _, rule in ipairs(option_types) do
        if options[rule[1]] and type(options[rule[1]]) ~= rule[2] then
            return nil, rule[3]
        end
    end
    local connected, err = dial(self.sock, target, options)
    if not connected then
        return nil, "failed to connect: " .. err
    elseif self.sock:getreusedtimes() > 0 then
        return 1, nil, "connection reused"
    end
    err = target.secure and start_tls(self.sock, target, options) or send_request(self.sock, target, options)
    if err then
        return nil, err
    end
    return receive_response(self.sock)
end

function client:close()
    if self.fatal then
        return nil, "fatal error already happened"
    elseif not self.closed then
        local sent, err = self:send_close()
        if not sent then
            return nil, "failed to send close frame: " .. err
        end
    end
    return self.sock:close()
end

function client:set_keepalive(...)
    return self.sock:setkeepalive(...)
end

return client
