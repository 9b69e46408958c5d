-- A part of resty.http: addresses, TLS and proxies.
local message = require "resty.http_message"

local match, lower = string.match, string.lower

local DEFAULT_PORTS = { http = 80, https = 443 }

local _M = {}

-- Returns {scheme, host, port, path, query}.
function _M.parse_uri(uri, query_in_path)
    local scheme, authority, path, query = match(uri, "^(%a*):?//([^/?]*)([^?]*)%??(.*)")
    local host, port = match(authority or "", "^(%[[%x:.]+%]):?(%d*)$")
    if not host then host, port = match(authority or "", "^([^:%[%]]+):?(%d*)$") end
    if scheme == "" then scheme = ngx.var.scheme end
    if not host or not DEFAULT_PORTS[scheme] then return nil, "bad uri: " .. uri end

    if path == "" then path = "/" end
    if query_in_path ~= false and query ~= "" then path, query = path .. "?" .. query, nil end
    return { scheme, host, tonumber(port) or DEFAULT_PORTS[scheme], path, query }
end

local function exempt(host, no_proxy)
    host = "." .. lower(host)
    for entry in lower(no_proxy or ""):gmatch("[^,%s]+") do
        local suffix = "." .. match(entry, "^%.?(.*)")
        if entry == "*" or host:sub(-#suffix) == suffix then return true end
    end
    return false
end

-- Returns the URI of the proxy for a host, if it has one, and the credentials.
function _M.proxy_for(options, scheme, host)
    if options and DEFAULT_PORTS[scheme] and not exempt(host, options.no_proxy) then
        return options[scheme .. "_proxy"], options[scheme .. "_proxy_authorization"]
    end
end

local function tunnel(sock, host, port, authorization)
    local target = host .. ":" .. port
    local sent, err = sock:send(message.format_head("CONNECT", target, 1.1, { Host = target, ["Proxy-Authorization"] = authorization }))
    if not sent then return nil, err end
    local res, err = message.read_head(sock)
    if not res then return nil, err end
    if res.status < 200 or res.status > 299 then return nil, "failed to establish a tunnel through a proxy: " .. res.status end
    return 1
end

function _M.through_proxy(sock, uri, scheme, host, port, authorization, pooling)
    local proxy, err = _M.parse_uri(uri, false)
    if not proxy then return nil, err end
    if proxy[1] ~= "http" then return nil, "protocol " .. proxy[1] .. " not supported for proxy connections" end

    local ok, err = sock:connect(proxy[2], proxy[3], pooling)
    if not ok then return nil, "failed to connect to: " .. proxy[2] .. ":" .. proxy[3] .. ": " .. err end
    if scheme == "https" and sock:getreusedtimes() == 0 then
        ok, err = tunnel(sock, host, port, authorization)
        if not ok then sock:close() end
    end
    return ok, err
end

local function secure(sock, options, name)
    local ok, err = sock:setclientcert(options.ssl_client_cert, options.ssl_client_priv_key)
    if ok then ok, err = sock:sslhandshake(options.ssl_reused_session, name, options.ssl_verify ~= false) end
    if not ok then sock:close() end
    return ok, err
end

-- Connects a client by a table of options, and notes on it where it has gone.
function _M.connect(client, options)
    local sock, scheme, host = client.sock, options.scheme, options.host
    if type(host) ~= "string" then return nil, "no host" end
    local port = not host:find("^unix:") and (tonumber(options.port) or DEFAULT_PORTS[scheme]) or nil
    if not port and not host:find("^unix:") then return nil, "no port, and no scheme to take it from" end

    local tls = scheme == "https"
    -- Without a name, any certificate of a trusted authority would pass.
    local name = tls and (options.ssl_server_name or port and host) or nil
    local proxy, authorization = _M.proxy_for(port and (options.proxy_opts or client.proxy_opts), scheme, host)
    if proxy and options.headers then authorization = options.headers["Proxy-Authorization"] or authorization end

    -- A connection is lent only to a caller that would have made the same one.
    local certificate = tls and options.ssl_client_cert
    local pooling = {
        pool_size = options.pool_size, backlog = options.backlog,
        pool = options.pool or table.concat({
            scheme or "", host, port or "", name or "", proxy or "", authorization or "",
            certificate and tostring(certificate) or "",
        }, "\n"),
    }
    local ok, err
    if proxy then
        ok, err = _M.through_proxy(sock, proxy, scheme, host, port, authorization, pooling)
    elseif port then
        ok, err = sock:connect(host, port, pooling)
    else
        ok, err = sock:connect(host, pooling)
    end
    if ok and tls then ok, err = secure(sock, options, name) end
    if not ok then return nil, err end

    client.host, client.port, client.ssl = host, port, tls
    client.path_prefix = proxy and not tls and "http://" .. host .. (port == 80 and "" or ":" .. port) or nil
    client.http_proxy_auth = proxy and not tls and authorization or nil
    return true, nil, tls and ok or nil
end

return _M
