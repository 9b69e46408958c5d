local band, bxor, rshift, byte = bit.band, bit.bxor, bit.rshift, string.byte
local steps = {}
for i = 0, 255 do
    local c = i
    for _ = 1, 8 do c = band(c, 1) == 1 and bxor(rshift(c, 1), 0xEDB88320) or rshift(c, 1) end
    steps[i] = c
end
local session = ("0123456789abcdef"):rep(4)
return function()
    local crc = -1
    for i = 1, #session do crc = bxor(rshift(crc, 8), steps[band(bxor(crc, byte(session, i)), 255)]) end
    return bit.bnot(crc)
end
