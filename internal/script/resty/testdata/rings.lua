local show, chash = require("support").show, require "resty.chash"

local ring = chash:new({["10.0.0.1:80"] = 1, ["10.0.0.2:80"] = 5, [3] = 2})
local function sample()
    local found = {}
    for key = 1, 3000 do
        local id, index = ring:find("/item/" .. key)
        found[key] = table.concat({id, index, ring:next(index)}, " ")
    end
    show(found[1], ngx.md5(table.concat(found, ",")), ring.nodes[3], ring:next(-1))
end
sample()
for _, change in ipairs({{"incr", "new"}, {"incr", 3, 4}, {"decr", 3}, {"set", "10.0.0.2:80", 2}, {"decr", "none"},
    {"delete", "10.0.0.1:80"}, {"decr", 3, 9}, {"reinit", {a = 1, b = "2", c = 0}}}) do
    ring[change[1]](ring, change[2], change[3])
    sample()
end
