local function to_number(address)
    local a, b, c, d = address:match("^(%d+)%.(%d+)%.(%d+)%.(%d+)$")
    return ((tonumber(a) * 256 + tonumber(b)) * 256 + tonumber(c)) * 256 + tonumber(d)
end
local ranges = {}
for i = 1, 50 do ranges[i] = {first = to_number("10." .. i .. ".0.0"), last = to_number("10." .. i .. ".0.255")} end
return function()
    local address = to_number("10.50.0.17")
    for i, range in ipairs(ranges) do
        if address >= range.first and address <= range.last then return i end
    end
end
