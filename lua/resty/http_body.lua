-- A part of resty.http: bodies, in each of their framings.
--
-- A reader is a function(max_size?) that gives a piece, nil at the end, or nil and an error.
-- Those of a framed body call done as soon as its last byte has been read.
local message = require "resty.http_message"

local min = math.min

local _M = {}

function _M.none() return nil end

function _M.sized(sock, left, default_size, done)
    if left == 0 then done() end
    return function(size)
        if left == 0 then return nil end
        local piece, err, partial = sock:receive(min(size or default_size or left, left))
        left = left - #(piece or partial or "")
        if not piece then return nil, err, partial end
        if left == 0 then done() end
        return piece
    end
end

function _M.until_closed(sock)
    local ended = false
    return function(size)
        if ended then return nil end
        local piece, err, partial = sock:receive(size or "*a")
        ended = err == "closed" or piece and not size
        if err == "closed" and partial then return partial end
        return piece, err
    end
end

-- done gets the trailers.
function _M.chunked(sock, default_size, done)
    local left, ended = 0, false
    return function(size)
        if ended then return nil end
        if left == 0 then
            local line, err = sock:receive()
            if not line then return nil, err end
            local digits = line:match("^%x+")
            left = digits and #digits < 14 and tonumber(digits, 16)
            if not left then
                left = 0
                return nil, "unable to read chunksize"
            end
        end
        if left == 0 then
            local trailers, err = message.read_fields(sock)
            if not trailers then return nil, err end
            ended = true
            done(trailers)
            return nil
        end

        local piece, err, partial = sock:receive(min(size or default_size or left, left))
        left = left - #(piece or partial or "")
        if piece and left == 0 then
            local ending, err = sock:receive()
            if ending ~= "" then return nil, err or "a chunk is longer than its size" end
        end
        return piece, err
    end
end

function _M.read_all(reader)
    local pieces = {}
    while true do
        local piece, err = reader()
        if err then return nil, err, table.concat(pieces) end
        if not piece then return table.concat(pieces) end
        pieces[#pieces + 1] = piece
    end
end

-- Returns the length of a body that is text, or a list of texts.
function _M.length(body)
    if type(body) ~= "table" then return #tostring(body) end
    local length = 0
    for _, piece in ipairs(body) do length = length + _M.length(piece) end
    return length
end

-- Sends a body that is text, a list or an iterator. As in lua-resty-http, the caller frames its own chunks.
function _M.send(sock, body)
    if type(body) ~= "function" then return sock:send(body) end
    while true do
        local piece, err, partial = body()
        if not piece then return err == nil or nil, err, partial end
        local sent, err = sock:send(piece)
        if not sent then return nil, err end
    end
end

return _M
