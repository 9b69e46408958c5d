local support = require "support"
local bytes, vector = support.bytes, support.vector
local cipher = require "resty.openssl.cipher"
local kdf = require "resty.openssl.kdf"
local pkey = require "resty.openssl.pkey"
local hmac = require "resty.hmac"

for name, want in ([[
    sha224 23097d223405d8228642a477bda255b32aadbce4bda0b3f7e36c9da7
    sha256 ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad
    sha512-256 53048e2681941ef99b2e29b76b4c7dabe4c2d0c634fc6d46e0e2f13107e7af23
    sha3-256 3a985da74fe225b2045c172d6bd390bd855f086e3e9d525b46bfe24511431532
]]):gmatch("(%S+) (%x+)") do
    vector("NIST " .. name, require("resty.openssl.digest").new(name):final("abc"), want)
end

local question = "what do ya want for nothing?"
local answer = "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"
vector("RFC 4231 2, resty.hmac", hmac:new("Jefe", hmac.ALGOS.SHA256):final(question), answer)
vector("RFC 4231 2, hmac", require("resty.openssl.hmac").new("Jefe", "sha256"):final(question), answer)
vector("RFC 4231 2, mac", require("resty.openssl.mac").new("Jefe", "HMAC", nil, "sha256"):final(question), answer)
vector("RFC 4231 6",
    hmac:new(("\170"):rep(131), hmac.ALGOS.SHA256):final("Test Using Larger Than Block-Size Key - Hash Key First"),
    "60e431591ee0b67f0d8a26aacbf5b77f8e0bc6213728c5140546040f0ee37f54")
vector("RFC 2202 2", hmac:new("Jefe"):final(question), "750c783e6ab0b503eaa86e310a5db738")

local key, salt, info = ("\11"):rep(22), bytes("000102030405060708090a0b0c"), bytes("f0f1f2f3f4f5f6f7f8f9")
local extracted = "077709362c2e32df0ddc3f0dc47bba6390b6c73bb50f9c3122ec844ad7c2b3e5"
local expanded = "3cb25f25faacd57a90434f64d0362f2a2d2d0a90cf1a5a4c5db02d56ecc4c5bf34007208d5b887185865"
vector("RFC 5869 1",
    kdf.derive({type = kdf.HKDF, md = "sha256", hkdf_key = key, salt = salt, hkdf_info = info, outlen = 42}), expanded)
vector("RFC 5869 1, extract",
    kdf.new("HKDF"):derive(32, {digest = "sha256", mode = kdf.HKDEF_MODE_EXTRACT_ONLY, key = key, salt = salt}), extracted)
vector("RFC 5869 1, expand",
    kdf.new("HKDF"):derive(42, {digest = "sha256", mode = 2, key = bytes(extracted), info = info}), expanded)

vector("RFC 6070 1", kdf.derive({type = kdf.PBKDF2, pass = "password", salt = "salt", outlen = 20}),
    "0c60c80f961f0e71f3a9b524af6012062fe037a6")
vector("RFC 6070 5", kdf.new("PBKDF2"):derive(25, {
    digest = "sha1", pass = "passwordPASSWORDpassword", salt = ("saltSALT"):rep(4) .. "salt", iter = 4096,
}), "3d2eec4fe41c849b80c8d83662c0e44a8b291a964cf2f07038")
vector("RFC 7914 12", kdf.derive({
    type = kdf.SCRYPT, pass = "password", salt = "NaCl", scrypt_N = 1024, scrypt_r = 8, scrypt_p = 16, outlen = 32,
}), "fdbabe1c9d3472007856e7190d01e9fe7c6ad7cbc8237830e77376634b373162")

local function both_ways(name, mode, key, iv, plain, want)
    local box = cipher.new(mode)
    vector(name .. " " .. mode, box:encrypt(bytes(key), bytes(iv), bytes(plain), true), want)
    vector(name .. " " .. mode .. ", back", box:decrypt(bytes(key), bytes(iv), bytes(want), true), plain)
end
local counting = "000102030405060708090a0b0c0d0e0f"
for mode, want in ([[
    ecb 3ad77bb40d7a3660a89ecaf32466ef97
    cbc 7649abac8119b246cee98e9b12e9197d
    cfb 3b3fd92eb72dad20333449f8e83cfb4a
    cfb1 68b3
    cfb8 3b79424c9c0dd436bace9e0ed4586a4f
    ofb 3b3fd92eb72dad20333449f8e83cfb4a
    ctr 874d6191b620e3261bef6864990db6ce
]]):gmatch("(%S+) (%x+)") do
    both_ways("SP 800-38A", "aes-128-" .. mode, "2b7e151628aed2a6abf7158809cf4f3c",
        mode == "ctr" and "f0f1f2f3f4f5f6f7f8f9fafbfcfdfeff" or counting,
        ("6bc1bee22e409f96e93d7e117393172a"):sub(1, #want), want)
end
both_ways("RFC 3394 4.1", "aes-128-wrap", counting, ("a6"):rep(8), "00112233445566778899aabbccddeeff",
    "1fa68b0a8112b447aef34bd8fb5a7b829d3e862371d2cfe5")

local gcm, zeros = cipher.new("aes-128-gcm"), ("\0"):rep(16)
vector("GCM 2", gcm:encrypt(zeros, zeros:sub(1, 12), zeros), "0388dace60b6a392f328c2b971b2fe78")
vector("GCM 2, tag", gcm:get_aead_tag(16), "ab6e47d42cec13bdf53a67b21257bddf")

local function raw_key(kind, part, hex) return pkey.new({type = kind, params = {[part] = bytes(hex)}}) end
vector("RFC 8032 1",
    raw_key("Ed25519", "private", "9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60"):sign(""),
    "e5564300c360ac729086e2cc806e828a84877f1eb8e5d974d873e06522490155"
    .. "5fb8821590a33bacc61e39701cf9b46bd25bf5f0595bbe24655141438e7a100b")
vector("RFC 7748 6.1",
    raw_key("X25519", "private", "77076d0a7318a57d3c16c17251b26645df4c2f87ebc0992ab177fba51db92c2a"):derive(
        raw_key("X25519", "public", "de9edb7d7b7dc1b4d35b61c2ece435373f8343c85b78674dadfc7e146f882b4f")),
    "4a5d9d5ba4ce2de1728e3bf480350f25e07e21c947d19e3376f09b3c1e161742")

local jwt = require "resty.jwt"
local claims = ".eyJpc3MiOiJqb2UiLA0KICJleHAiOjEzMDA4MTkzODAsDQogImh0dHA6Ly9leGFtcGxlLmNvbS9pc19yb290Ijp0cnVlfQ."
support.show("RFC 7515 A.1", jwt:verify(
    jwt:jwt_decode("AyM1SysPpbyDfgZld3umj1qzKObwVMkoqQ-EstJQLr_T-1qS0gZH75aKtMN3Yj0iPS4hcgUuTwjAzZr1Z9CAow"),
    "eyJ0eXAiOiJKV1QiLA0KICJhbGciOiJIUzI1NiJ9" .. claims .. "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk", {}).verified)
support.show("RFC 7515 A.3", jwt:verify(
    pkey.new([[{"kty": "EC", "crv": "P-256", "x": "f83OJ3D2xF1Bg8vub9tLe1gHMzV76e8Tus9uPHvRVEU",
        "y": "x_FEzRu9m36HLN_tue659LNpXW6pCyStikYjKIWI5a0"}]], {format = "JWK", type = "pu"}):to_PEM(),
    "eyJhbGciOiJFUzI1NiJ9" .. claims
    .. "DtEhU3ljbEg8L38VWAfUAqOyKAM6-Xx-F4GawxaepmXFCgfTjDxw5djxLa8ISlSApmWQxfKTUJqPP3-Kg6NU1Q", {}).verified)
