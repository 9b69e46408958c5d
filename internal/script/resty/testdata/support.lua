-- What the scripts beside this one share. Each NAME.txt is what NAME.lua prints on nginx with the original libraries,
-- with this directory on lua_package_path.
local support = {hex = require("resty.string").to_hex}

function support.bytes(hex) return (hex:gsub("..", function(pair) return string.char(tonumber(pair, 16)) end)) end

function support.path(name) return package.searchpath("support", package.path):gsub("support.lua$", "") .. name end

function support.read(name)
    local file = assert(io.open(support.path(name)))
    local text = file:read("*a")
    file:close()
    return text
end

function support.show(...)
    local all = {...}
    for i = 1, select("#", ...) do all[i] = tostring(all[i]) end
    ngx.say(table.concat(all, " "))
end

-- Compares bytes with a published value.
function support.vector(name, got, want) support.show(name, got and support.hex(got) == want and "ok" or "WRONG") end

return support
