-- Seals and opens the encrypted tokens of resty.jwt (RFC 7516, with the algorithms of RFC 7518).
local cipher = require "resty.openssl.cipher"
local cjson = require "cjson.safe"
local codec = require "resty.jwt_codec"
local digest = require "resty.openssl.digest"
local evp = require "resty.evp"
local hmac = require "resty.openssl.hmac"
local kdf = require "resty.openssl.kdf"
local pkey = require "resty.openssl.pkey"
local random = require("resty.openssl.rand").bytes
local signed = require "resty.jwt_signed"

local encrypted = {}

local encode, decode = codec.encode, codec.decode

local ROUNDS = 4096
local MAX_ROUNDS, MAX_WHITELISTED_ROUNDS = 10000, 100000
local WRAP_IV = ("\166"):rep(8)

local function refuse(reason, detail) error({reason = reason .. (detail == nil and "" or tostring(detail))}) end

local function need(reason, value, err)
    if not value then refuse(reason, err) end
    return value
end

local function big_endian(n, size)
    if size == 0 then return "" end
    return big_endian(math.floor(n / 256), size - 1) .. string.char(n % 256)
end

local function aes(key, mode) return need("invalid pre-shared key", (cipher.new("aes-" .. 8 * #key .. "-" .. mode))) end

local function gcm_seal(key, text, aad)
    local box, iv = aes(key, "gcm"), random(12)
    return box:encrypt(key, iv, text, false, aad), iv, box:get_aead_tag(16)
end

-- The original writes tags half as long as the key. A shorter one could be guessed.
local function gcm_open(key, text, iv, tag, aad)
    if #tag < #key / 2 then return nil, "the tag is too short" end
    return aes(key, "gcm"):decrypt(key, iv, text, false, aad, tag)
end

local function cbc_tag(key, text, iv, aad)
    local mac = hmac.new(key:sub(1, #key / 2), "sha" .. 8 * #key)
    return mac:final(aad .. iv .. text .. big_endian(8 * #aad, 8)):sub(1, #key / 2)
end

local function cbc_seal(key, text, aad)
    local half, iv = key:sub(#key / 2 + 1), random(16)
    text = aes(half, "cbc"):encrypt(half, iv, text)
    return text, iv, cbc_tag(key, text, iv, aad)
end

-- The tag comes first, or errors in the padding would give the text away. Without an error, it did not match.
local function cbc_open(key, text, iv, tag, aad)
    if not codec.same(cbc_tag(key, text, iv, aad), tag) then return nil end
    local half = key:sub(#key / 2 + 1)
    return aes(half, "cbc"):decrypt(half, iv, text)
end

local function wrap(wrapping_key, size)
    local key = random(size)
    return key, need("AES key wrap failed: ", aes(wrapping_key, "wrap"):encrypt(wrapping_key, WRAP_IV, key))
end

local function unwrap(wrapping_key, wrapped)
    return need("AES key unwrap failed: ", aes(wrapping_key, "wrap"):decrypt(wrapping_key, WRAP_IV, wrapped))
end

local function with_length(text) return big_endian(#text, 4) .. text end

-- The Concat KDF, on the secret that two keys share.
local function agree(private, public, header, purpose, size)
    local secret = need("ECDH key derivation failed: ", private:derive(public))
    local context = with_length(purpose)
        .. with_length(decode(header.apu) or "") .. with_length(decode(header.apv) or "")
    local key = ""
    for round = 1, math.ceil(size / 32) do
        key = key .. digest.new("sha256"):final(big_endian(round, 4) .. secret .. context .. big_endian(8 * size, 4))
    end
    return key:sub(1, size)
end

local function agree_as_sender(text, header, purpose, size)
    local public = need("failed to load EC public key: ", pkey.new(text))
    local curve = need("unsupported EC curve NID: nil", public:get_parameters().group)
    local own = pkey.new({type = "EC", curve = curve})
    header.epk = cjson.decode(own:tostring("public", "JWK"))
    return agree(own, public, header, purpose, size)
end

local function agree_as_receiver(text, header, purpose, size)
    local jwk = need("missing epk in JWE header", header.epk)
    local private = need("failed to load EC private key: ", pkey.new(text))
    if type(jwk) ~= "table" or jwk.kty == "RSA" then refuse("failed to load ephemeral public key: it has no curve") end
    local public = need("failed to load ephemeral public key: ", pkey.new(cjson.encode(jwk), {format = "JWK"}))
    return agree(private, public, header, purpose, size)
end

-- The values of enc.
local contents = {}

-- The values of alg. Given the caller's secret, the header and the size of the content's key, send returns that key
-- and its encrypted form, and receive takes the encrypted form too and returns the key.
local deliveries = {
    dir = {
        secret = "preshared key",
        send = function(secret) return secret, "" end,
        receive = function(secret) return secret end,
    },
    ["ECDH-ES"] = {
        secret = "EC private key",
        send = function(secret, header, size) return agree_as_sender(secret, header, header.enc, size), "" end,
        receive = function(secret, header, size) return agree_as_receiver(secret, header, header.enc, size) end,
    },
}

local key_wrap = {
    secret = "AES key wrap key",
    send = function(secret, _, size) return wrap(secret, size) end,
    receive = function(secret, _, _, wrapped) return unwrap(secret, wrapped) end,
}

local gcm_wrap = {secret = "AES-GCM key wrap key"}

function gcm_wrap.send(secret, header, size)
    local key = random(size)
    local wrapped, iv, tag = gcm_seal(secret, key)
    header.iv = encode(iv)
    header.tag = encode(tag)
    return key, wrapped
end

function gcm_wrap.receive(secret, header, _, wrapped)
    local iv, tag = decode(header.iv), decode(header.tag)
    need("missing iv/tag in header for AES-GCM key wrap", iv and tag)
    return need("AES-GCM key unwrap failed: ", gcm_open(secret, wrapped, iv, tag))
end

-- The original derives the key for the name of the wrapping alone, where RFC 7518 has all of alg. Both are read.
local function agreed_wrap(bits)
    local purpose = "A" .. bits .. "KW"
    return {
        secret = "EC private key",
        send = function(secret, header, size) return wrap(agree_as_sender(secret, header, purpose, bits / 8), size) end,
        receive = function(secret, header, _, wrapped)
            local ok, key = pcall(unwrap, agree_as_receiver(secret, header, purpose, bits / 8), wrapped)
            return ok and key or unwrap(agree_as_receiver(secret, header, header.alg, bits / 8), wrapped)
        end,
    }
end

local function password_wrap(bits)
    local function derive(password, header)
        local salt, rounds = decode(header.p2s), tonumber(header.p2c)
        need("missing p2s/p2c in header for PBES2", salt and rounds)
        return need("PBES2 key derivation failed: ", kdf.derive({
            type = kdf.PBKDF2, md = "sha" .. 2 * bits, outlen = bits / 8,
            pass = password, salt = header.alg .. "\0" .. salt, pbkdf2_iter = rounds,
        }))
    end
    return {
        secret = "password",
        send = function(password, header, size)
            header.p2s = encode(random(16))
            header.p2c = ROUNDS
            return wrap(derive(password, header), size)
        end,
        receive = function(password, header, _, wrapped) return unwrap(derive(password, header), wrapped) end,
    }
end

local function rsa_wrap(hash)
    return {
        secret = "rsa private key",
        send = function(secret, _, size)
            local source = need("Decode secret is not a valid cert/public key: ", signed.read_public_key(secret))
            local key = random(size)
            return key, need("failed to encrypt key ", evp.RSAEncryptor:new(source, nil, hash):encrypt(key))
        end,
        receive = function(secret, _, _, wrapped)
            local decryptor = need("failed to create rsa object: ", evp.RSADecryptor:new(secret, nil, nil, hash))
            return need("failed to decrypt key: ", decryptor:decrypt(wrapped))
        end,
    }
end

deliveries["RSA-OAEP"] = rsa_wrap("SHA1")
for _, bits in ipairs {128, 192, 256} do
    contents[("A%dGCM"):format(bits)] = {size = bits / 8, seal = gcm_seal, open = gcm_open}
    contents[("A%dCBC-HS%d"):format(bits, 2 * bits)] = {size = bits / 4, seal = cbc_seal, open = cbc_open}
    deliveries[("A%dKW"):format(bits)] = key_wrap
    deliveries[("A%dGCMKW"):format(bits)] = gcm_wrap
    deliveries[("ECDH-ES+A%dKW"):format(bits)] = agreed_wrap(bits)
    deliveries[("PBES2-HS%d+A%dKW"):format(2 * bits, bits)] = password_wrap(bits)
    deliveries[("RSA-OAEP-%d"):format(2 * bits)] = rsa_wrap("SHA" .. 2 * bits)
end

local function find_content(header)
    return need("unsupported payload encryption algorithm :", contents[header.enc], header.enc)
end

function encrypted.seal(secret, header, payload)
    local delivery = need("unsupported alg: ", deliveries[header.alg], header.alg)
    local content = find_content(header)
    need("invalid secret type (must be string)", type(secret) == "string")
    need("edge does not support zip", header.zip == nil)
    header.typ = nil
    local key, wrapped = delivery.send(secret, header, content.size)
    need("invalid pre-shared key", #key == content.size)
    local head = encode(cjson.encode(header))
    local text, iv, tag = content.seal(key, payload, head)
    return table.concat({head, encode(wrapped), encode(iv), encode(text), encode(tag)}, ".")
end

-- A token names its own count before anything has been authenticated, even to a policy that expects only HS256.
function encrypted.check_rounds(header, is_whitelisted)
    local most = is_whitelisted and MAX_WHITELISTED_ROUNDS or MAX_ROUNDS
    need("p2c is more than " .. most, (tonumber(header.p2c) or 0) <= most)
end

local function decode_part(part) return need("invalid jwt string", decode(part)) end

-- Returns the token, with its payload still as text, or else with a reason.
function encrypted.open(secret, header, head, wrapped, iv, text, tag)
    local delivery = need("invalid algorithm: ", deliveries[header.alg], header.alg)
    need(delivery.secret .. " must not be null", secret)
    need("invalid jwt string", type(secret) == "string")
    need("edge does not support zip", header.zip == nil)
    local content = find_content(header)
    local key = delivery.receive(secret, header, content.size, decode_part(wrapped))
    need("invalid pre-shared key", #key == content.size)
    tag = decode(tag) or ""
    local payload, err = content.open(key, decode_part(text), decode_part(iv), tag, head)
    if err then refuse("failed to decrypt payload: ", err) end
    return {
        typ = "JWE", header = header, signature = tag, internal = {json_payload = payload},
        valid = true, verified = false, reason = not payload and "signature mismatch: " .. tag or nil,
    }
end

return encrypted
