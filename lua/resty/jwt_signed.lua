-- Makes and checks the signatures of resty.jwt (RFC 7515).
local codec = require "resty.jwt_codec"
local evp = require "resty.evp"

local signed = {}

local macs, key_algorithms = {}, {}
for _, bits in ipairs {256, 384, 512} do
    local digest = "SHA" .. bits
    macs["HS" .. bits] = bits
    key_algorithms["ES" .. bits] = {digest = digest, signer = evp.ECSigner, verifier = evp.ECVerifier}
    key_algorithms["RS" .. bits] = {digest = digest, signer = evp.RSASigner, verifier = evp.RSAVerifier}
    key_algorithms["PS" .. bits] = {
        digest = digest, signer = evp.RSASigner, verifier = evp.RSAVerifier, padding = evp.CONST.RSA_PKCS1_PSS_PADDING,
    }
end
local edwards = {EdDSA = true, Ed25519 = true, Ed448 = true}

local function need(context, value, err)
    if not value then error({reason = context .. tostring(err)}) end
    return value
end

local function read_key(text) return require("resty.openssl.pkey").new(text) end

function signed.is_symmetric(alg) return macs[alg] ~= nil end

-- A function stands for a secret for each kid.
function signed.find_secret(secret, kid)
    if type(secret) == "string" then return secret end
    if type(secret) ~= "function" then error({reason = "invalid secret type (must be string or function)"}) end
    if kid == nil then error({reason = "secret function specified without kid in header"}) end
    return need("function returned nil for kid: ", (secret(kid)), kid)
end

-- Returns the signature, encoded.
function signed.sign(key, header, text)
    local alg = header.alg
    if macs[alg] then return codec.mac(macs[alg], signed.find_secret(key, header.kid), text) end
    if edwards[alg] then
        local private = need("failed to load EdDSA private key: ", read_key(key or ""))
        return codec.encode(need("EdDSA sign error: ", private:sign(text)))
    end
    local algorithm = need("unsupported alg: ", key_algorithms[alg], alg)
    local signer = need("signer error: ", algorithm.signer:new(key, nil, algorithm.padding))
    local signature = need("signature error: ", signer:sign(text, algorithm.digest))
    if signer.get_raw_sig then signature = need("signature error: ", signer:get_raw_sig(signature)) end
    return codec.encode(signature)
end

function signed.read_public_key(text)
    if type(text) ~= "string" then return nil end
    if text:find("CERTIFICATE", 1, true) then return evp.Cert:new(text) end
    if text:find("PUBLIC KEY", 1, true) then return evp.PublicKey:new(text) end
end

-- Returns the certificate that the token carries or points to, or nil and why not.
local function claimed_certificate(token, retrieve)
    local header = token.header
    local first = type(header.x5c) == "table" and header.x5c[1]
    if first then return type(first) == "string" and ngx.decode_base64(first), "Malformed x5c header" end
    if header.x5u == nil then return nil, "Unsupported RS256 key model" end
    if not retrieve then
        return nil, "No function has been provided to retrieve the content pointed at by the 'x5u'."
    end
    local issuer = type(token.payload) == "table" and token.payload.iss or nil
    local ok, text = pcall(retrieve, header.x5u, issuer, header.kid)
    if not ok then return nil, "An error occured while invoking the x5u_content_retriever function." end
    return text, "The x5u_content_retriever function returned no certificate."
end

local function find_public_key(settings, key, token)
    if settings.trusted_certs_file == nil then
        if key == nil then return nil, "No trusted certs loaded" end
        return (signed.read_public_key(key)), "Decode secret is not a valid cert/public key"
    end
    local text, reason = claimed_certificate(token, settings.x5u_content_retriever)
    if not text then return nil, reason end
    local certificate, err = evp.Cert:new(text)
    if not certificate then return nil, "Unable to extract signing cert from JWT: " .. err end
    local trusted, problem = certificate:verify_trust(settings.trusted_certs_file)
    if not trusted then return nil, "Cert used to sign the JWT isn't trusted: " .. problem end
    return certificate
end

local function verify_edwards(key, signature, text)
    if key == nil then return "Failed to load EdDSA public key: no key provided" end
    local public, err = read_key(type(key) == "string" and key or "")
    if not public then return "Failed to load EdDSA public key: " .. err end
    if not signature then return "Wrongly encoded signature" end
    if public:get_key_type().sn ~= "ED25519" then return "EdDSA signature verification failed" end
    local good, problem = public:verify(signature, text)
    if not good then return problem end
end

-- Checks a signature that has a public key. Returns why it is refused, or nil.
function signed.verify(settings, key, token, text)
    local alg = token.header.alg
    local signature = codec.decode(token.signature)
    if edwards[alg] then return verify_edwards(key, signature, text) end
    local algorithm = key_algorithms[alg]
    if not algorithm then return "Unsupported algorithm " .. tostring(alg) end
    local source, reason = find_public_key(settings, key, token)
    if not source then return reason end
    if not signature then return "Wrongly encoded signature" end
    local good, problem = algorithm.verifier:new(source, algorithm.padding):verify(text, signature, algorithm.digest)
    if not good then return problem end
end

return signed
