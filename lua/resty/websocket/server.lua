-- resty.websocket.server: answers the request's handshake, and takes over its connection.
local server, wrap = require("resty.websocket.connection").class(true)

local ACCEPT_SUFFIX = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11" -- from RFC 6455

local function first(value)
    return type(value) == "table" and value[1] or value
end

local function handshake_problem(headers)
    local upgrade = first(headers.upgrade)
    if ngx.req.http_version() ~= 1.1 then
        return "bad http version"
    elseif (upgrade or ""):lower() ~= "websocket" then
        return 'bad "upgrade" request header: ' .. tostring(upgrade)
    elseif not (first(headers.connection) or ""):lower():find("upgrade", 1, true) then
        return 'bad "connection" request header'
    elseif not headers["sec-websocket-key"] then
        return 'bad "sec-websocket-key" request header'
    elseif first(headers["sec-websocket-version"]) ~= "13" then
        return 'bad "sec-websocket-version" request header'
    end
end

local function accept(headers)
    if headers["sec-websocket-protocol"] then
        ngx.header["Sec-WebSocket-Protocol"] = first(headers["sec-websocket-protocol"])
    end
    local proof = ngx.sha1_bin(first(headers["sec-websocket-key"]) .. ACCEPT_SUFFIX)
    ngx.header["Upgrade"] = "websocket"
    ngx.header["Sec-WebSocket-Accept"] = ngx.encode_base64(proof)
    ngx.header["Content-Type"] = nil
    ngx.status = 101
    local ok, err = ngx.send_headers()
    if not ok then
        return nil, "failed to send response header: " .. (err or "unknown")
    end
    ok, err = ngx.flush(true)
    if not ok then
        return nil, "failed to flush response header: " .. (err or "unknown")
    end
    return ngx.req.socket(true)
end

function server.new(_, options)
    if ngx.headers_sent then
        return nil, "response header already sent"
    end
    ngx.req.read_body()
    local headers = ngx.req.get_headers()
    local problem = handshake_problem(headers)
    if problem then
        return nil, problem
    end
    local sock, err = accept(headers)
    if not sock then
        return nil, err
    end
    options = options or {}
    return wrap(sock, options, options.send_masked)
end

return server
