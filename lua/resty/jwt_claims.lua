-- Checks a token's claims against the specifications that resty.jwt is given.
local cjson = require "cjson.safe"
local takes = require("resty.jwt_codec").takes
local validators = require "resty.jwt-validators"

local claims = {}

local WHOLE_TOKEN = "__jwt"

local option_names = {
    valid_issuers = true, lifetime_grace_period = true, require_nbf_claim = true, require_exp_claim = true,
}

-- These take no arguments, so one of each serves every token.
local optional_nbf, required_nbf = validators.opt_is_not_before(), validators.is_not_before()
local optional_exp, required_exp = validators.opt_is_not_expired(), validators.is_not_expired()

local function is_options(spec)
    for name in pairs(spec) do
        if not option_names[name] then return false end
    end
    return next(spec) ~= nil
end

local function flag(options, name)
    local value = options[name]
    if value ~= nil and type(value) ~= "boolean" then
        error("'" .. name .. "' validation option is expected to be a boolean.", 0)
    end
    return value
end

local function spec_of(options)
    local spec = {}
    if options.valid_issuers ~= nil then spec.iss = validators.equals_any_of(options.valid_issuers) end
    local grace = options.lifetime_grace_period
    if grace ~= nil then validators.set_system_leeway(grace or 0) end
    local needs_nbf = flag(options, "require_nbf_claim")
    local needs_exp = flag(options, "require_exp_claim")
    if grace ~= nil and not needs_nbf and not needs_exp then
        spec[WHOLE_TOKEN] = validators.require_one_of({"nbf", "exp"})
    end
    if grace ~= nil or needs_nbf ~= nil or needs_exp ~= nil then
        spec.nbf = needs_nbf and required_nbf or optional_nbf
        spec.exp = needs_exp and required_exp or optional_exp
    end
    return spec
end

-- Returns why a validator refuses a value, or nil.
local function refusal(validator, value, name, json)
    local ok, result = pcall(validator, value, name, json)
    if not ok then
        return type(result) == "table" and result.reason or (tostring(result):gsub("^.-:%d-: ", ""))
    end
    if result == false then return ("Claim '%s' ('%s') returned failure"):format(name, value) end
end

local function check_lifetime(payload)
    return payload.exp ~= nil and refusal(required_exp, payload.exp, "exp")
        or payload.nbf ~= nil and refusal(required_nbf, payload.nbf, "nbf")
        or nil
end

local function check_spec(spec, token, payload)
    local json -- made only for a validator that can read it
    for name, validator in pairs(spec) do
        if type(validator) ~= "function" then
            error("Claim spec value must be a function - see jwt-validators.lua for helper functions", 0)
        end
        if not json and (name == WHOLE_TOKEN or takes(validator, 3)) then json = cjson.encode(token) end
        local value = payload[name]
        if name == WHOLE_TOKEN then value = cjson.decode(json or "") end
        local reason = refusal(validator, value, name, json)
        if reason then return reason end
    end
end

-- Returns why the token is refused, or nil. Without a specification, exp and nbf hold if it has them.
function claims.check(token, ...)
    local payload = type(token.payload) == "table" and token.payload or {}
    local specified = false
    for i = 1, select("#", ...) do
        local spec = select(i, ...)
        if spec ~= nil then
            specified = true
            local reason = check_spec(is_options(spec) and spec_of(spec) or spec, token, payload)
            if reason then return reason end
        end
    end
    if not specified then return check_lifetime(payload) end
end

return claims
