local rules = {}
for i = 1, 20 do rules[i] = {method = "POST", country = i % 2 == 0 and "DE" or "FR", tier = "tier" .. i} end
local function applies(rule, request)
    for field, wanted in pairs(rule) do
        if type(wanted) == "string" and request[field] ~= wanted then return false end
    end
    return true
end
return function()
    local request, matched = {method = "POST", country = "DE", tier = "tier20", path = "/checkout"}, 0
    for _, rule in ipairs(rules) do
        if applies(rule, request) then matched = matched + 1 end
    end
    return matched
end
