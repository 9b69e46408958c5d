-- resty.jit-uuid: the UUIDs of RFC 4122, in versions 3, 4 and 5.
local random_bytes = require("resty.random").bytes
local to_hex = require("resty.string").to_hex

local uuid = {_VERSION = "0.0.7"}

-- Only a seed that the script chooses makes version 4 come from math.random. Seeds made of the time and the process
-- repeat between workers and between machines.
local repeatable = false

function uuid.seed(seed)
    repeatable = seed and true or false
    seed = seed or ngx.time() + ngx.worker.pid()
    math.randomseed(seed)
    return seed
end

local shape = ("^xxxxxxxx%-xxxx%-xxxx%-[89abAB]xxx%-xxxxxxxxxxxx$"):gsub("x", "%%x")

function uuid.is_valid(text)
    return type(text) == "string" and text:find(shape) ~= nil
end

local function format(bytes, version)
    local hex = to_hex(bytes)
    local variant = 8 + math.floor(bytes:byte(9) / 16) % 4
    return ("%s-%s-%d%s-%x%s-%s"):format(hex:sub(1, 8), hex:sub(9, 12), version, hex:sub(14, 16), variant,
        hex:sub(18, 20), hex:sub(21, 32))
end

function uuid.generate_v4()
    if not repeatable then
        return format(random_bytes(16), 4)
    end
    local bytes = {}
    for i = 1, 16 do
        bytes[i] = math.random(0, 255)
    end
    return format(string.char(unpack(bytes)), 4)
end

local function hex_to_byte(pair)
    return string.char(tonumber(pair, 16))
end

for version, digest in pairs({[3] = ngx.md5_bin, [5] = ngx.sha1_bin}) do
    local function factory(namespace)
        if not uuid.is_valid(namespace) then
            return nil, "namespace must be a valid UUID"
        end
        local prefix = namespace:gsub("%-?(%x%x)", hex_to_byte)
        return function(name)
            if type(name) ~= "string" then
                return nil, "name must be a string"
            end
            return format(digest(prefix .. name), version)
        end
    end

    uuid["factory_v" .. version] = factory
    uuid["generate_v" .. version] = function(namespace, name)
        local generate, err = factory(namespace)
        if not generate then
            return nil, err
        end
        return generate(name)
    end
end

return setmetatable(uuid, {__call = uuid.generate_v4})
