local function above(limit) return function(n) return n > limit end end
local function count(test, ...)
    local found = 0
    for i = 1, select("#", ...) do
        if test((select(i, ...))) then found = found + 1 end
    end
    return found
end
return function()
    local total = 0
    for limit = 1, 8 do total = total + count(above(limit), 2, 4, 6, 8) end
    return total
end
