-- A table of header fields whose names are matched without regard to case.
-- pairs gives each name as it was first spelt.
local lower, type, rawget, rawset = string.lower, type, rawget, rawset

local _M = { _VERSION = "0.17.2" }

function _M.new()
    local spellings = {}
    return setmetatable({}, {
        __index = function(fields, name)
            local spelling = type(name) == "string" and spellings[lower(name)]
            if spelling then return rawget(fields, spelling) end
        end,
        __newindex = function(fields, name, value)
            local folded = lower(name)
            spellings[folded] = spellings[folded] or name
            rawset(fields, spellings[folded], value)
        end,
    })
end

return _M
