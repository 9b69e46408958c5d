-- What the two ends of a WebSocket have in common.
local protocol = require "resty.websocket.protocol"

local connection = {}
local methods = {_VERSION = protocol._VERSION}

local FATAL = "fatal error already happened"
-- After any other failure, a part of a frame may have been read, and the rest would be taken for the next frame.
local IDLE = "failed to receive the first 2 bytes: timeout"

function methods:set_timeout(milliseconds)
    return self.sock:settimeout(milliseconds)
end

function methods:recv_frame()
    if self.fatal then
        return nil, nil, FATAL
    end
    local data, kind, detail = protocol.recv_frame(self.sock, self.max_recv_len, self.is_server)
    if not data and detail ~= IDLE then
        self.fatal = true
    end
    return data, kind, detail
end

function methods:send_frame(final, opcode, payload)
    if self.fatal or self.closed then
        return nil, self.fatal and FATAL or "already closed"
    end
    local sent, err = protocol.send_frame(self.sock, final, opcode, payload, self.max_send_len, self.send_masked)
    if not sent then
        self.fatal = true
    end
    return sent, err
end

for name, opcode in pairs({continue = 0, text = 1, binary = 2, ping = 9, pong = 10}) do
    methods["send_" .. name] = function(self, payload)
        return methods.send_frame(self, true, opcode, payload)
    end
end

function methods:send_close(code, reason)
    if code and (type(code) ~= "number" or code < 0 or code > 0x7fff) then
        return nil, "bad status code"
    end
    local payload = code and string.char(math.floor(code / 256), code % 256) .. (reason or "")
    local sent, err = methods.send_frame(self, true, 8, payload)
    if not self.is_server then
        self.closed = true
    end
    return sent, err
end

-- Returns a module that has the methods, and a function that makes its objects.
function connection.class(is_server)
    local class = {}
    for name, method in pairs(methods) do
        class[name] = method
    end
    local metatable = {__index = class}
    return class, function(sock, options, send_masked)
        if options.timeout then
            sock:settimeout(options.timeout)
        end
        local longest = options.max_payload_len or 65535
        return setmetatable({
            sock = sock, is_server = is_server, send_masked = send_masked,
            max_recv_len = options.max_recv_len or longest, max_send_len = options.max_send_len or longest,
        }, metatable)
    end
end

return connection
