local support = require "support"

local bytes = {}
for i = 0, 255 do bytes[i + 1] = string.char(i) end
for name in ([[encode_base64 encode_base64url encode_hex decode_base64 decode_base64url decode_hex escape_uri
    unescape_uri md5 sha1 quote_sql_str quote_json_str]]):gmatch("%S+") do
    local results = {}
    for i, text in ipairs({table.concat(bytes), "", "YQ==", "YQ", "Y", "_-8", "/+8=x", "6A6b", "a+b%20%+z%4g%", "%4", 12}) do
        local ok, result = pcall(ndk.set_var["set_" .. name], text)
        results[i] = not ok and "failed" or #result > 20 and ngx.crc32_long(result) or ngx.escape_uri(result)
    end
    support.show(name, table.concat(results, ","))
end
support.show(#ndk.set_var.set_secure_random_alphanum(9), (pcall(function() return ndk.set_var.set_hmac_sha1 end)))
