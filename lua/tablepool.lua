-- Keeps tables for reuse, in pools by name.
local new, clear = require "table.new", require "table.clear"

local MOST = 200 -- in one pool
local tablepool, pools = {}, {}

function tablepool.fetch(name, items, fields)
    local pool = pools[name]
    return pool and table.remove(pool) or new(items or 0, fields or 0)
end

function tablepool.release(name, object, keep_contents)
    if not object then error("object empty", 2) end
    if not keep_contents then clear(setmetatable(object, nil)) end
    local pool = pools[name] or {}
    pools[name] = pool
    if #pool < MOST then pool[#pool + 1] = object end
end

return tablepool
