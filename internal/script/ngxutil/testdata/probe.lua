-- Runs the request's body, and writes what pcall makes of it.
local function show(value)
    if value == ngx.null then return "NULL" end
    if type(value) == "string" then
        return '"' .. value:gsub("[^ -~]", function(c) return "\\" .. c:byte() end) .. '"'
    end
    if type(value) ~= "table" then return tostring(value) end
    local fields = {}
    for k, v in pairs(value) do fields[#fields + 1] = show(k) .. "=" .. show(v) end
    table.sort(fields)
    return "{" .. table.concat(fields, ",") .. "}"
end

local function answer(ok, ...)
    local results = {tostring(ok), ...}
    if not ok then results[2] = results[2]:gsub("^.-:%d+: ", "") end
    for i = 2, select("#", ...) + 1 do results[i] = show(results[i]) end
    ngx.say(table.concat(results, " "))
end

local names = [[
    local d, s, re, split = ngx.shared.d, ngx.shared.s, ngx.re, require("ngx.re").split
    local cjson, safe = require "cjson", require "cjson.safe"
]]
ngx.req.read_body()
local code = ngx.req.get_body_data()
answer(pcall(loadstring(names .. "return " .. code) or assert(loadstring(names .. code))))
