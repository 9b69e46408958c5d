local support = require "support"
local hex, read, show = support.hex, support.read, support.show
local bn = require "resty.openssl.bn"
local cjson = require "cjson"
local digest = require "resty.openssl.digest"
local pkey = require "resty.openssl.pkey"
local x509 = require "resty.openssl.x509"

for name in ("rsa p256 p384 p521 ed25519"):gmatch("%S+") do
    local private, public = pkey.new(read("keys/" .. name .. ".key")), pkey.new(read("keys/" .. name .. ".pub"))
    show(name, private:get_key_type().sn, private:get_key_type(true), private:get_size(), private:is_private(),
        public:is_private(), private:to_PEM("private") == read("keys/" .. name .. ".key"))
    for _, part in ipairs {"public", "private"} do
        local der, jwk = private:tostring(part, "DER"), private:tostring(part, "JWK")
        show(ngx.md5(der), cjson.decode(jwk).kid, pkey.new(der):to_PEM() == tostring(public),
            pkey.new(jwk, {format = "JWK"}):to_PEM() == tostring(public))
    end
    local signature = private:sign("text")
    show((public:verify(signature, "text")), (public:verify(signature, "other")), (public:verify("", "text")))
end

local rsa, p256 = pkey.new(read("keys/rsa.key")), pkey.new(read("keys/p256.key"))
local state = digest.new("sha384")
state:update("te", "xt")
show(ngx.md5(rsa:sign(state)), ngx.md5(rsa:sign("text", "sha384")), ngx.md5(rsa:sign("text")))
local pss, oaep = pkey.PADDINGS.RSA_PKCS1_PSS_PADDING, pkey.PADDINGS.RSA_PKCS1_OAEP_PADDING
local salted = rsa:sign("text", "sha256", pss, {pss_saltlen = 20})
show((rsa:verify(salted, "text", "sha256", pss)), (rsa:verify(salted, "text", "sha256", pss, {pss_saltlen = -1})))
local hashes = {oaep_md = "sha256", mgf1_md = "sha1"}
show(rsa:decrypt(rsa:encrypt("a")), rsa:decrypt(rsa:encrypt("b", oaep, hashes), oaep, hashes),
    (rsa:decrypt(rsa:encrypt("c", oaep), oaep, hashes)), (rsa:encrypt(("d"):rep(300))))
local raw = {ecdsa_use_raw = true}
show(#p256:sign("text", nil, nil, raw), (p256:verify(p256:sign("text", nil, nil, raw), "text", nil, nil, raw)))
show(hex(p256:derive(p256)), (p256:derive(pkey.new(read("keys/p384.pub")))), (p256:derive(rsa)))

local numbers = rsa:get_parameters()
show(numbers.e, numbers.p * numbers.q == numbers.n, ngx.md5(numbers.iqmp:to_binary()))
show(pkey.new({type = "RSA", params = {n = numbers.n, e = numbers.e}}):to_PEM() == rsa:to_PEM())
numbers = p256:get_parameters()
show(numbers.group, numbers.x:to_hex(), ngx.md5(numbers.public:to_binary()), ngx.md5(numbers.private:to_binary()))
local function unlock(passphrase)
    return (pkey.new(read("keys/encrypted.key"), {format = "PEM", passphrase_cb = function() return passphrase end}))
end
show(unlock("secret"):to_PEM() == p256:to_PEM(), unlock("wrong"), (pkey.new(read("keys/rsa.crt"), {format = "PEM"})))
for _, config in ipairs {{bits = 1024, exp = 3}, {type = "EC", curve = "secp384r1"}, {type = "Ed25519"}} do
    local made = pkey.new(config)
    show(made:get_size(), (made:verify(made:sign("text"), "text")))
end

local leaf, root = x509.new(read("keys/rsa.crt")), x509.new(read("keys/root.crt"), "PEM")
show(leaf:get_version(), leaf:get_serial_number():to_hex(), leaf:get_lifetime())
show(leaf:get_signature_nid(), leaf:get_signature_name(), leaf:get_signature_digest_name())
show(hex(leaf:digest()), hex(leaf:pubkey_digest("sha256")), x509.new(leaf:tostring("DER")):to_PEM() == tostring(leaf))
show(leaf:get_subject_name(), leaf:get_issuer_name():tostring(), leaf:get_subject_name():all().CN.blob)
local unit, position = leaf:get_subject_name():find("organizationalUnitName", 3)
show(unit.blob, unit.nid, unit.id, unit.sn, position)
for kind, name in leaf:get_subject_alt_name():each() do show(kind, name) end
show(leaf:get_subject_alt_name()[2][2], leaf:get_subject_alt_name():count(), root:get_subject_alt_name())
show(leaf:get_ocsp_url(), leaf:get_crl_url(true)[1], leaf:get_basic_constraints("CA"), root:get_basic_constraints().pathlen)
show(leaf:verify(root:get_pubkey()), leaf:verify(p256), leaf:check_private_key(rsa), (leaf:check_private_key(p256)))

local evp = require "resty.evp" -- on nginx its C declarations must not come before those of resty.openssl
show((evp.Cert:new(read("keys/rsa.crt")):get_fingerprint("SHA256")))
show(evp.Cert:new(leaf:tostring("DER")):verify_trust(support.path("keys/root.crt")))
show(evp.Cert:new(read("keys/rsa.crt")):verify_trust(support.path("keys/stranger.crt")))
show(evp.Cert:new(read("keys/stranger.crt")):verify_trust(support.path("keys/root.crt")))

local a, b = bn.from_dec("-123456789012345678901234567890"), bn.new("0abc", 16)
show(a + b, a - 1, a * b, a / b, a % b, -a, b:to_hex(), a:to_hex(), bn.new():to_hex(), b:to_number(), a < b, a == b)
show(b:exp(5), b:sqr(), a:gcd(b), a:mod_add(b, 97), a:mod_sub(b, 97), a:mod_mul(b, 97), b:mod_exp(b, 97), a:mod_sqr(97))
show(a:lshift(3), a:rshift(3), hex(b:to_binary(4)), (b:to_binary(1)), b:is_odd(), b:is_word(2748), b:set("97"):is_prime())
show(#bn.generate_prime(64):to_binary(), bn.generate_prime(24, true):rshift(1):is_prime(), (bn.from_hex("xyz")))
