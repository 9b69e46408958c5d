local alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
local token = ("user=4711;tier=gold;"):rep(3)
return function()
    local out = {}
    for i = 1, #token, 3 do
        local a, b, c = token:byte(i, i + 2)
        local n = a * 65536 + b * 256 + c
        for shift = 18, 0, -6 do
            local digit = math.floor(n / 2 ^ shift) % 64 + 1
            out[#out + 1] = alphabet:sub(digit, digit)
        end
    end
    return table.concat(out)
end
