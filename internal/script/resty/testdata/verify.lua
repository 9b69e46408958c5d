-- Checks each token in signed.txt as it is, and with each of its parts changed.
local support = require "support"
local jwt = require "resty.jwt"

for alg, enc, key, text in support.read("signed.txt"):gmatch("(%S+) (%S+) (%S+) (%S+)") do
    key = key:find("^keys/") and support.read(key) or key
    local token = jwt:verify(key, text)
    local forgeries = 0
    for at in text:gmatch("%.()[^.]") do
        local changed = text:sub(1, at - 1) .. (text:sub(at, at) == "A" and "B" or "A") .. text:sub(at + 1)
        if jwt:verify(key, changed).verified then forgeries = forgeries + 1 end
    end
    support.show(alg, enc, token.verified, token.payload.sub, forgeries)
end
