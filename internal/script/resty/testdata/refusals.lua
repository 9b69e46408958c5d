local support = require "support"
local read, show = support.read, support.show
local cjson = require "cjson"
local jwt = require("resty.jwt").new()
local validators = require "resty.jwt-validators"

local function encode(text) return jwt:jwt_encode(text) end

local function token(key, header, payload)
    return jwt:sign(key, {header = cjson.decode(header), raw_header = encode(header), raw_payload = encode(payload)})
end

local function check(name, ...)
    local result = jwt:verify(...)
    show(name .. ":", result.verified, result.valid, result.reason)
end

local function hs256(payload) return token("secret", '{"alg":"HS256"}', payload) end

validators.set_system_clock(function() return 1000 end)
local good, public = hs256('{"sub":"a","aud":["x","y"],"exp":1001}'), read("keys/rsa.pub")
local unsigned = encode('{"alg":"none"}') .. "." .. encode("{}") .. "."
check("good", "secret", good)
check("another key", "other", good)
check("another payload", "secret", good:gsub("%..*%.", "." .. encode('{"sub":"b"}') .. ".") .. "")
check("padded", "secret", good .. "=")
check("cut", "secret", good:sub(1, -2))
check("none", "secret", unsigned)
check("none, with a signature", "secret", unsigned .. "x")
check("no alg", "secret", encode("{}") .. "." .. encode("{}") .. ".x")
check("another typ", "secret", encode('{"alg":"HS256","typ":"at+jwt"}') .. "." .. encode("{}") .. ".x")
check("expired", "secret", hs256('{"exp":1000}'))
check("early", "secret", hs256('{"nbf":1001}'))
check("exp is text", "secret", hs256('{"exp":"2000"}'))
check("exp is false", "secret", hs256('{"exp":false}'))
check("exp is null", "secret", hs256('{"exp":null}'))
check("not JSON", "secret", hs256("text"))
check("no key", nil, good)
check("no token", "secret", nil)
check("six parts", "secret", "a.b.c.d.e.f")
check("bad header", "secret", "a.b.c")
check("no kid", function() return "secret" end, good)
check("by kid", function(kid) return kid end, token("k1", '{"alg":"HS256","kid":"k1"}', "{}"))

check("claims", "secret", good, {sub = validators.equals("a"), aud = validators.contains_any_of({"y"})})
check("wrong claim", "secret", good, {sub = validators.matches_any_of({"^b", "^c"})})
check("missing claim", "secret", good, {}, {iss = validators.required()})
check("wrong type", "secret", good, {sub = validators.opt_greater_than(1)})
check("one of", "secret", good, {__jwt = validators.require_one_of({"iss", "nbf"})})
check("reads the token", "secret", good, {sub = function(...) return cjson.decode((select(3, ...))).header.alg end})
check("is at", "secret", good, {exp = validators.is_at()})
check("a specification replaces exp", "secret", hs256('{"exp":1}'), {})
check("options", "secret", hs256('{"exp":995,"iss":"i"}'), {lifetime_grace_period = 10, valid_issuers = {"i"}})
validators.set_system_leeway(0)
show(pcall(validators.equals_any_of, {"a", 1}))

local rs256 = token(read("keys/rsa.key"), '{"alg":"RS256"}', "{}")
check("RS256", public, rs256)
check("RS256, cut", public, rs256:sub(1, -3))
check("RS256, not base64", public, rs256 .. "*")
check("RS256, with a secret", "secret", rs256)
check("RS256, with no key", nil, rs256)
check("ES256, zeros", read("keys/p256.pub"), encode('{"alg":"ES256"}') .. ".e30." .. encode(("\0"):rep(64)))
check("ES256, short", read("keys/p256.pub"), encode('{"alg":"ES256"}') .. ".e30.AAAA")
local confused = token(public, '{"alg":"HS256"}', "{}")
jwt:set_alg_whitelist({RS256 = 1})
check("HS256 by the public key, with a whitelist", public, confused)

jwt:set_trusted_certs_file(support.path("keys/root.crt"))
local carried = read("keys/rsa.crt"):gsub("%-%-[^\n]*", ""):gsub("\n", "")
check("x5c", nil, token(read("keys/rsa.key"), '{"alg":"RS256","x5c":["' .. carried .. '"]}', "{}"))
check("no x5c", public, rs256)
local pointing = token(read("keys/rsa.key"), '{"alg":"RS256","x5u":"keys/rsa.crt"}', "{}")
check("x5u, with no retriever", nil, pointing)
jwt:set_x5u_content_retriever(read)
check("x5u", nil, pointing)
validators.set_system_clock(ngx.now)
