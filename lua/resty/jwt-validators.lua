-- Makes the functions that check a token's claims. Each is called with a claim's value, its name, and the token as
-- JSON. It refuses the token by returning false or raising an error.
local validators = {_VERSION = "0.2.4"}

local leeway = 0
local clock = ngx.now

local function raise(format, ...) error(format:format(...), 0) end

-- Here, as in the original, false counts as missing.
local function need_argument(value, name)
    if not value then raise("Cannot create validator for nil %s.", name) end
end

local function need_type(value, wanted, name)
    if not value or type(value) ~= wanted then raise("Cannot create validator for non-%s %s.", wanted, name) end
end

-- Returns the type of the items, which by default is that of the first.
local function need_list(list, item_type, name)
    need_argument(list, name)
    need_type(list, "table", name)
    if next(list) == nil then raise("Cannot create validator for empty table %s.", name) end
    item_type = item_type or type(list[1])
    for _, item in ipairs(list) do
        if type(item) ~= item_type then raise("Cannot create validator for non-%s table %s.", item_type, name) end
    end
    return item_type
end

local function malformed(claim, wanted) raise("'%s' is malformed.  Expected to be a %s.", claim, wanted) end

local function is_time(value) return type(value) == "number" and value >= 0 end

local function present(value, claim)
    if not value then raise("'%s' claim is required.", claim) end
    return true
end

function validators.chain(...)
    local links = {...}
    for _, link in ipairs(links) do need_type(link, "function", "chain_function") end
    return function(value, claim, json)
        for _, link in ipairs(links) do
            if link(value, claim, json) == false then return false end
        end
        return true
    end
end

function validators.required(validator)
    return validator == nil and present or validators.chain(present, validator)
end

function validators.require_one_of(names)
    need_list(names, "string", "claim_keys")
    return function(token, claim)
        if type(token) ~= "table" then malformed(claim, "table") end
        if type(token.payload) ~= "table" then malformed(claim .. ".payload", "table") end
        for _, name in ipairs(names) do
            if token.payload[name] ~= nil then return true end
        end
        raise("Missing one of claims - [ %s ].", table.concat(names, ", "))
    end
end

function validators.set_system_leeway(seconds)
    if not is_time(seconds) then raise("leeway must be a non-negative number") end
    leeway = seconds
end

function validators.set_system_clock(now)
    if type(now) ~= "function" then raise("clock must be a function") end
    if not is_time(now()) then raise("clock function must return a non-negative number") end
    clock = now
end

-- Each of these passes a token that lacks the claim. It is exported as opt_NAME, and as NAME, which does not.
local optional = {}

function optional.check(expected, test, name, claim_type)
    need_argument(expected, name or "check_val")
    need_argument(test, "check_function")
    need_type(test, "function", "check_function")
    claim_type = claim_type or type(expected)
    return function(value, claim)
        if value == nil then return true end
        if not value or type(value) ~= claim_type then malformed(claim, claim_type) end
        return test(value, expected)
    end
end

function optional.any_of(choices, test, name, claim_type, item_type)
    item_type = need_list(choices, item_type, name or "check_values")
    need_argument(test, "check_function")
    need_type(test, "function", "check_function")
    local function any(value)
        for _, choice in ipairs(choices) do
            if test(value, choice) then return true end
        end
        return false
    end
    return optional.check(choices, any, name, claim_type or item_type)
end

local function equal(value, expected) return value == expected end

local function match(value, pattern) return value:match(pattern) ~= nil end

local function contain(values, expected)
    for _, value in pairs(values) do
        if value == expected then return true end
    end
    return false
end

function optional.equals(expected) return optional.check(expected, equal) end

function optional.matches(pattern)
    need_type(pattern, "string", "pattern")
    return optional.check(pattern, match)
end

function optional.equals_any_of(choices) return optional.any_of(choices, equal) end

function optional.matches_any_of(patterns) return optional.any_of(patterns, match, "patterns", "string", "string") end

function optional.contains_any_of(choices, name) return optional.any_of(choices, contain, name, "table", "string") end

for name, test in pairs {
    greater_than = function(value, bound) return value > bound end,
    greater_than_or_equal = function(value, bound) return value >= bound end,
    less_than = function(value, bound) return value < bound end,
    less_than_or_equal = function(value, bound) return value <= bound end,
} do
    optional[name] = function(bound)
        need_type(bound, "number", "check_val")
        return optional.check(bound, test)
    end
end

local function timed(complaint, holds)
    local function validator(time, claim)
        if time == nil then return true end
        if not is_time(time) then malformed(claim, "positive numeric value") end
        if not holds(time, clock()) then raise("'%s' claim %s %s", claim, complaint, ngx.http_time(time)) end
        return true
    end
    return function() return validator end
end

optional.is_not_before = timed("not valid until", function(time, now) return time <= now + leeway end)
optional.is_not_expired = timed("expired at", function(time, now) return time > now - leeway end)
optional.is_at = timed("is only valid at", function(time, now) return time >= now - leeway and time <= now + leeway end)

for name, make in pairs(optional) do
    validators["opt_" .. name] = make
    validators[name] = function(...)
        local validator = make(...)
        return function(value, claim) return present(value, claim) and validator(value, claim) ~= false end
    end
end

return validators
