-- Prints a token for each algorithm, with the key that checks it. signed.txt is nginx's.
local support = require "support"
local jwt = require "resty.jwt"

local function secret(name) return name:find("^keys/") and support.read(name) or name end

local function sign(header, signing_key, checking_key)
    local token = jwt:sign(secret(signing_key), {header = header, payload = {sub = "shopper"}})
    support.show(header.alg, header.enc or "-", checking_key or signing_key, token)
end

for bits, curve in ("256 p256 384 p384 512 p521"):gmatch("(%d+) (%S+)") do
    sign({alg = "HS" .. bits}, "secret")
    sign({alg = "RS" .. bits}, "keys/rsa.key", "keys/rsa.crt")
    sign({alg = "PS" .. bits}, "keys/rsa.key", "keys/rsa.pub")
    sign({alg = "ES" .. bits}, "keys/" .. curve .. ".key", "keys/" .. curve .. ".pub")
end
sign({alg = "EdDSA"}, "keys/ed25519.key", "keys/ed25519.pub")
sign({alg = "RSA-OAEP", enc = "A128GCM"}, "keys/rsa.crt", "keys/rsa.key")
for bits, curve in ("128 p256 192 p384 256 p521"):gmatch("(%d+) (%S+)") do
    local gcm, cbc, key = "A" .. bits .. "GCM", "A" .. bits .. "CBC-HS" .. 2 * bits, ("k"):rep(bits / 8)
    sign({alg = "dir", enc = cbc}, key .. key)
    sign({alg = "dir", enc = gcm}, key)
    sign({alg = "A" .. bits .. "KW", enc = cbc}, key)
    sign({alg = gcm .. "KW", enc = gcm}, key)
    sign({alg = "PBES2-HS" .. 2 * bits .. "+A" .. bits .. "KW", enc = gcm}, "password")
    sign({alg = "RSA-OAEP-" .. 2 * bits, enc = cbc}, "keys/rsa.pub", "keys/rsa.key")
    sign({alg = "ECDH-ES", enc = cbc, apu = "QWxpY2U"}, "keys/" .. curve .. ".pub", "keys/" .. curve .. ".key")
    sign({alg = "ECDH-ES+A" .. bits .. "KW", enc = gcm}, "keys/" .. curve .. ".pub", "keys/" .. curve .. ".key")
end
