local support = require "support"
local hex, show = support.hex, support.show
local aes = require "resty.aes"
local cipher = require "resty.openssl.cipher"

local text = "a message of more than two blocks of AES"
local key, iv = "0123456789abcdef0123456789abcdef", "fedcba9876543210"

for _, size in ipairs {128, 192, 256} do
    for mode in ("ecb cbc cfb1 cfb8 cfb128 ofb ctr"):gmatch("%S+") do
        local box = aes:new("password", "saltsalt", aes.cipher(size, mode), aes.hash.sha1, 3)
        show(size, mode, hex(box:encrypt(text)), box:decrypt(box:encrypt(text)) == text)
    end
    for _, box in ipairs {
        aes:new("password", nil, aes.cipher(size, "gcm")),
        aes:new("password", nil, aes.cipher(size, "gcm"), aes.hash.sha256, 1, 12),
        aes:new(key:sub(1, size / 8), nil, aes.cipher(size, "gcm"), {iv = "short"}),
    } do
        local sealed = box:encrypt(text, "extra")
        show(size, "gcm", hex(sealed[1]), hex(sealed[2]), box:decrypt(sealed[1], sealed[2], "extra") == text)
        show(box:decrypt(sealed[1], sealed[2], "other"))
    end
end
show(hex(aes:new("password"):encrypt("")), aes:new("other"):decrypt(aes:new("password"):encrypt(text)))
show(hex(aes:new("password", nil, nil, {iv = "", method = ngx.md5_bin}):encrypt("x")))
show(aes:new(iv, nil, nil, {iv = iv}, nil, nil, false):encrypt("partial"))
show(aes:new("password"):decrypt(""))
show(aes:new("password", "salt"))
show(aes:new("short", nil, nil, {iv = iv}))
show(aes:new(iv, nil, nil, {iv = key}))
show(aes:new(iv, nil, nil, {}))

for name in ("aes256 aes-256-ecb aes-256-ctr aes-256-cfb8 aes-256-gcm chacha20-poly1305"):gmatch("%S+") do
    local box = cipher.new(name)
    local start, authenticates = iv:sub(1, box.iv_size), box.iv_size == 12
    box:init(key, start, {is_encrypt = true})
    if authenticates then box:update_aead_aad("extra") end
    local parts = {box:update(text:sub(1, 5), text:sub(6, 20)), box:update(text:sub(21, 32)), box:final(text:sub(33))}
    local tag = authenticates and box:get_aead_tag() or nil
    show(name, box.key_size, box.iv_size, box.block_size, hex(parts[1]), hex(parts[2]), hex(parts[3]), hex(tag or ""))

    local whole = table.concat(parts)
    show(box:decrypt(key, start, whole, false, tag and "extra", tag and tag:sub(1, 12)))
    box:init(key, start)
    if authenticates then box:update_aead_aad("extra") end
    local first = box:update(whole:sub(1, 32))
    if authenticates then box:set_aead_tag(tag) end
    show(first, "|", box:final(whole:sub(33)))
    if authenticates then
        show((box:decrypt(key, start, whole, false, "extra", tag:reverse())))
    end
end
local box = cipher.new("aes-128-cbc")
show(box:final("early"))
show(box:encrypt(key, iv, text))
show(box:encrypt(iv, "short", text))
local derived_key, derived_iv = box:derive("password", "saltsalt", 2, "sha256")
show(hex(derived_key), hex(derived_iv))

local zlib = require "ffi-zlib"
local function through(codec, input, setting)
    local output = {}
    local ok, message = codec(function(size)
        local part = input:sub(1, size)
        input = input:sub(size + 1)
        return part ~= "" and part or nil
    end, function(part) output[#output + 1] = part end, 7, setting)
    return table.concat(output), ok, message
end
for _, bits in ipairs {-15, 15, 31} do
    local packed = through(zlib.deflateGzip, text:rep(50), {windowBits = bits, level = 9})
    show(bits, #packed < 100, through(zlib.inflateGzip, packed, bits < 0 and bits or nil) == text:rep(50))
    show(select(2, through(zlib.inflateGzip, packed:sub(1, -12), bits)))
end
show(through(zlib.inflateGzip, support.bytes("4b4c4a0600"), -15))
show(through(zlib.inflateGzip, "this is not compressed"))
show(tonumber(zlib.crc(text)), tonumber(zlib.crc(text, 7)), tonumber(zlib.adler(text)), tonumber(zlib.adler(text, 1)))
