-- resty.websocket.protocol: the frames of RFC 6455.
local mask = require("resty.websocket.mask").apply
local random_bytes = require("resty.random").bytes

local protocol = {_VERSION = "0.13", new_tab = require "table.new"}

local kinds = {[0] = "continuation", "text", "binary", [8] = "close", [9] = "ping", [10] = "pong"}
local FIRST_CONTROL, LONGEST_CONTROL = 8, 125
local TWO_BYTES, EIGHT_BYTES = 126, 127 -- in the place of a length that follows
local HIGH_BIT = 0x80 -- "final" in the first byte, and "masked" in the second

local function to_number(bytes)
    local n = 0
    for i = 1, #bytes do
        n = n * 256 + bytes:byte(i)
    end
    return n
end

local function to_bytes(n, width)
    local bytes = ""
    for _ = 1, width do
        bytes = string.char(n % 256) .. bytes
        n = math.floor(n / 256)
    end
    return bytes
end

local function receive(sock, size, doing)
    if size == 0 then
        return ""
    end
    local data, err = sock:receive(size)
    if not data then
        return nil, "failed to " .. doing .. ": " .. (err or "unknown")
    end
    return data
end

-- Callers try again after a timeout in "the first 2 bytes", which is safe only if neither has been read.
local function receive_head(sock)
    local head, err, partial = sock:receive(2)
    if head then
        return head
    end
    local missing = err == "timeout" and #(partial or "") > 0 and "second byte" or "first 2 bytes"
    return nil, "failed to receive the " .. missing .. ": " .. (err or "unknown")
end

local function receive_length(sock, short)
    if short < TWO_BYTES then
        return short
    end
    local width = short == TWO_BYTES and 2 or 8
    local bytes, err = receive(sock, width, "receive the " .. width .. " byte payload length")
    if not bytes then
        return nil, err
    elseif to_number(bytes) >= 2 ^ 31 then
        return nil, "payload len too large"
    end
    return to_number(bytes)
end

local function control_problem(opcode, length, final, too_long)
    if opcode < FIRST_CONTROL then
        return nil
    elseif length > LONGEST_CONTROL then
        return too_long
    elseif not final then
        return "fragmented control frame"
    end
end

local function split_close(payload)
    if payload == "" then
        return "", "close", nil
    elseif #payload == 1 then
        return nil, nil, "close frame with a body must carry a 2-byte status code"
    end
    return payload:sub(3), "close", to_number(payload:sub(1, 2))
end

function protocol.recv_frame(sock, max_length, must_be_masked)
    local head, err = receive_head(sock)
    if not head then
        return nil, nil, err
    end
    local first, second = head:byte(1, 2)
    local final, opcode, masked = first >= HIGH_BIT, first % HIGH_BIT, second >= HIGH_BIT
    if opcode > 15 then
        return nil, nil, "bad RSV1, RSV2, or RSV3 bits"
    elseif not kinds[opcode] then
        return nil, nil, opcode < FIRST_CONTROL and "reserved non-control frames" or "reserved control frames"
    elseif must_be_masked and not masked then
        return nil, nil, "frame unmasked"
    end

    local length, payload
    length, err = receive_length(sock, second % HIGH_BIT)
    err = err or control_problem(opcode, length, final, "too long payload for control frame")
    if err or length > max_length then
        return nil, nil, err or "exceeding max payload len"
    end
    payload, err = receive(sock, masked and 4 + length or length, "read masking-len and payload")
    if not payload then
        return nil, nil, err
    elseif masked then
        payload = mask(payload:sub(1, 4), payload:sub(5))
    end
    if kinds[opcode] == "close" then
        return split_close(payload)
    end
    return payload, kinds[opcode], not final and "again" or nil
end

function protocol.build_frame(final, opcode, length, payload, masked)
    local short, long = length, ""
    if length > 0xffff then
        short, long = EIGHT_BYTES, to_bytes(length, 8)
    elseif length >= TWO_BYTES then
        short, long = TWO_BYTES, to_bytes(length, 2)
    end
    local head = string.char(opcode + (final and HIGH_BIT or 0), short + (masked and HIGH_BIT or 0)) .. long
    if not masked then
        return head .. payload
    end
    local key = random_bytes(4)
    return head .. key .. mask(key, payload)
end

function protocol.send_frame(sock, final, opcode, payload, max_length, masked)
    payload = tostring(payload or "")
    local problem = #payload > max_length and "payload too big"
        or control_problem(opcode, #payload, final, "too much payload for control frame")
    if problem then
        return nil, problem
    end
    local sent, err = sock:send(protocol.build_frame(final, opcode, #payload, payload, masked))
    if not sent then
        return nil, "failed to send frame: " .. err
    end
    return sent
end

return protocol
