-- A part of resty.http: the heads of requests and responses.
local new_headers = require("resty.http_headers").new

local concat, find, format, gsub, lower, match = table.concat, string.find, string.format, string.gsub, string.lower, string.match

local MAX_HEAD = 256 * 1024

local _M = {}

local function percent(char) return format("%%%02X", char:byte()) end

-- Whatever could end a word or a line is escaped, so that a caller's text cannot add a field or a request.
local function word(text) return (gsub(tostring(text), "[%c ]", percent)) end
local function field_name(text) return (gsub(tostring(text), "[%c :]", percent)) end
local function field_value(text) return (gsub(tostring(text), "[%z\r\n]", percent)) end

-- Reports whether a field, which may have been repeated, mentions a token.
function _M.mentions(value, token)
    if type(value) == "table" then value = concat(value, ",") end
    return value ~= nil and find(lower(value), token, 1, true) ~= nil
end

function _M.format_head(method, target, version, headers)
    local lines = { word(method) .. " " .. word(target) .. (version == 1.0 and " HTTP/1.0" or " HTTP/1.1") }
    for name, values in pairs(headers) do
        for _, value in ipairs(type(values) == "table" and values or { values }) do
            lines[#lines + 1] = field_name(name) .. ": " .. field_value(value)
        end
    end
    return concat(lines, "\r\n") .. "\r\n\r\n"
end

-- Reads fields up to an empty line. A name that repeats gets a list.
function _M.read_fields(sock)
    local fields, room = new_headers(), MAX_HEAD
    while true do
        local line, err = sock:receive()
        if not line then return nil, err end
        if line == "" then return fields end
        room = room - #line
        if room < 0 then return nil, "the response's header is too large" end

        local name, value = match(line, "^([^:%s]+):[ \t]*(.*)")
        local earlier = name and fields[name]
        if type(earlier) == "table" then
            earlier[#earlier + 1] = value
        elseif name then
            fields[name] = earlier and { earlier, value } or value
        end
    end
end

function _M.read_head(sock)
    local line, err = sock:receive()
    if not line then return nil, err end
    local version, status, reason = match(line, "^HTTP/(%d%.%d) +(%d%d%d) ?(.*)")
    if not version then return nil, "couldn't parse HTTP version from response status line: " .. line:sub(1, 200) end

    local headers, err = _M.read_fields(sock)
    if not headers then return nil, err end
    return { status = tonumber(status), reason = reason, headers = headers }, nil, tonumber(version)
end

return _M
