-- Signs and checks JSON Web Tokens. An error that a token or a key can cause is raised as {reason = TEXT}.
local cjson = require "cjson.safe"
local claims = require "resty.jwt_claims"
local codec = require "resty.jwt_codec"
local signed = require "resty.jwt_signed"

local jwt = {_VERSION = "0.3.2"}
local class = {__index = jwt}

local encode, decode = codec.encode, codec.decode

local INVALID = "invalid jwt string"
local VERIFIED = "everything is awesome~ :p"

-- Few policies use encrypted tokens.
local function encrypted() return require "resty.jwt_encrypted" end

function jwt.new() return setmetatable({}, class) end

function jwt:set_alg_whitelist(algorithms) self.alg_whitelist = algorithms end

function jwt:set_trusted_certs_file(path) self.trusted_certs_file = path end

function jwt:set_x5u_content_retriever(retriever)
    if type(retriever) ~= "function" then error("'retriever_function' is expected to be a function", 0) end
    self.x5u_content_retriever = retriever
end

function jwt:set_payload_encoder(encoder)
    if type(encoder) ~= "function" then error({reason = "payload encoder must be function"}) end
    self.payload_encoder = encoder
end

function jwt:set_payload_decoder(decoder)
    if type(decoder) ~= "function" then error({reason = "payload decoder must be function"}) end
    self.payload_decoder = decoder
end

function jwt:get_default_validation_options(token)
    local payload = type(token.payload) == "table" and token.payload or {}
    return {require_exp_claim = payload.exp ~= nil, require_nbf_claim = payload.nbf ~= nil}
end

function jwt:jwt_encode(value, is_payload)
    if type(value) == "table" then value = (is_payload and self.payload_encoder or cjson.encode)(value) end
    return encode(value or "")
end

function jwt:jwt_decode(text, is_json, is_payload)
    local data = decode(text)
    if not data or not is_json then return data end
    return is_payload and self.payload_decoder and self.payload_decoder(data) or (cjson.decode(data))
end

local function encoded_part(token, name, given)
    if given ~= nil then return given end
    if token[name] == nil then error({reason = "missing part " .. name}) end
    return jwt:jwt_encode(token[name])
end

local function signed_text(token)
    return encoded_part(token, "header", token.raw_header) .. "." .. encoded_part(token, "payload", token.raw_payload)
end

local function check_type(header)
    local typ = header.typ
    if typ ~= nil and typ ~= "JWT" and typ ~= "JWE" then error({reason = "invalid typ: " .. tostring(typ)}) end
end

function jwt:sign(key, token)
    local header = token.header
    check_type(header)
    if token.typ == "JWE" or token.typ == nil and (header.typ == "JWE" or header.enc) then
        return encrypted().seal(key, header, (self.payload_encoder or cjson.encode)(token.payload))
    end
    local text = signed_text(token)
    return text .. "." .. signed.sign(key, header, text)
end

local function unlisted(self, alg)
    local allowed = self.alg_whitelist
    return allowed and allowed[alg] == nil and "whitelist unsupported alg: " .. tostring(alg)
end

-- Anyone could make a token with an empty secret. And the token chooses its algorithm, so whoever has the public key
-- could use it as an HMAC's key or as a password.
local function check_secret(key)
    if key == "" then error({reason = "the secret is empty"}) end
    if type(key) == "string" and key:find("-----BEGIN ", 1, true) and not key:find("PRIVATE KEY", 1, true) then
        error({reason = "a public key cannot be a secret"})
    end
end

local function parse(self, key, first, second, third, fourth, fifth)
    if not third then error({reason = INVALID}) end
    local header = jwt:jwt_decode(first, true)
    if type(header) ~= "table" then error({reason = "invalid header: " .. first}) end
    if not fourth then
        local payload = jwt:jwt_decode(second, true, true) or decode(second)
        if not payload then error({reason = "invalid payload: " .. second}) end
        return {
            typ = "JWT", raw_header = first, raw_payload = second, header = header, payload = payload,
            signature = third, valid = true, verified = false,
        }
    end

    local refusal = unlisted(self, header.alg)
    if refusal then error({reason = refusal}) end
    check_secret(key)
    encrypted().check_rounds(header, self.alg_whitelist ~= nil)
    local token
    if fifth then
        token = encrypted().open(key, header, first, second, third, fourth, fifth)
    else
        token = encrypted().open(key, header, first, "", second, third, fourth)
    end
    if not token.reason then token.payload = (self.payload_decoder or cjson.decode)(token.internal.json_payload) end
    return token
end

local function reason_of(failure, otherwise) return type(failure) == "table" and failure.reason or otherwise end

function jwt:load_jwt(text, key)
    local ok, token = pcall(parse, self, key, codec.split(text))
    if ok then return token end
    return {valid = false, verified = false, reason = reason_of(token, INVALID)}
end

local function check_mac(key, token)
    check_type(token.header)
    local secret = signed.find_secret(key, token.header.kid)
    check_secret(secret)
    return codec.same(signed.sign(secret, token.header, signed_text(token)), token.signature)
end

-- Returns why the signature is refused, or nil.
local function check_signature(self, key, token)
    if not signed.is_symmetric(token.header.alg) then return signed.verify(self, key, token, signed_text(token)) end
    local ok, result = pcall(check_mac, key, token)
    if not ok then return reason_of(result, "internal error") end
    if not result then return "signature mismatch: " .. token.signature end
end

function jwt:verify_jwt_obj(key, token, ...)
    if not token.valid or token.reason ~= nil then return token end
    token.reason = claims.check(token, ...)
    if token.reason then return token end

    if token.internal then -- only an encrypted token has it, and that was authenticated as it was loaded
        token.internal = nil
        token.signature = nil
    elseif token.header.alg == nil then
        token.reason = "No algorithm supplied"
    else
        local refusal = unlisted(self, token.header.alg)
        if refusal then return {verified = false, reason = refusal} end
        token.reason = check_signature(self, key, token)
    end
    if not token.reason then
        token.verified = true
        token.reason = VERIFIED
    end
    return token
end

function jwt:verify(key, text, ...)
    local token = jwt.load_jwt(self, text, key)
    if not token.valid then return {verified = false, reason = token.reason} end
    return jwt.verify_jwt_obj(self, key, token, ...)
end

return jwt
