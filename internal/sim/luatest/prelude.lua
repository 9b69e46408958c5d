-- The expectations of a test. It returns the metatables of responses and of their headers.
local directory, open_json = ...

package.preload.cjson = open_json
package.loaders[2] = function(name)
    local chunk, problem = loadfile(("%s/%s.lua"):format(directory, (name:gsub("%.", "/"))))
    return chunk or "\n\t" .. problem
end

local Response, Headers, Matcher = {}, {}, {}

function Response.__index(response, name)
    if rawget(response, "status") == nil then error("the response has not been waited for", 0) end
    error(("a response has no %q"):format(tostring(name)), 0)
end

function Headers.__index(headers, name)
    return rawget(headers, tostring(name):lower())
end

---@param value any
---@return string
local function show(value)
    if getmetatable(value) == Matcher then return value.text end
    if type(value) == "table" then return "a table" end
    if type(value) ~= "string" then return tostring(value) end
    return (("%q"):format(value:sub(1, 200)):gsub("\\\n", "\\n")) .. (#value > 200 and "…" or "")
end

---Adds a line to differences for each way in which got is not as wanted.
---@param got any
---@param want any
---@param path string
---@param differences string[]
---@return string[]
local function compare(got, want, path, differences)
    local fits = got == want or want == false and got == nil
    if getmetatable(want) == Matcher then
        fits = want.fits(got)
    elseif type(want) == "table" and type(got) == "table" then
        for name, value in pairs(want) do
            compare(got[name], value, (path == "" and "" or path .. ".") .. tostring(name), differences)
        end
        return differences
    end
    if not fits then
        differences[#differences + 1] = ("%sexpected %s, got %s"):format(path == "" and "" or path .. ": ", show(want), show(got))
    end
    return differences
end

---Fails the test unless got is as wanted. A table stands for any that has those members, and false also for none.
---@generic T
---@param got T
---@param ... any what is wanted
---@return T
function expect(got, ...)
    local want = ...
    if select("#", ...) ~= 1 then error("expect takes what you got, and what you want", 0) end
    if type(want) == "table" and next(want) == nil then error("an empty table expects nothing; for an empty list, expect its length to be 0", 0) end
    local differences = compare(got, want, "", {})
    if #differences == 0 then return got end
    table.sort(differences)
    if getmetatable(got) == Response and got.reason ~= "" then
        differences[#differences + 1] = ("the request was %s: %s %s"):format(got.fate, got.reason, got.rule)
    end
    error(table.concat(differences, "\n"), 0)
end

---Counts the members of a list that are as wanted.
---@param list any[]
---@param want any
---@return integer
function count(list, want)
    local n = 0
    for _, got in ipairs(list) do
        if #compare(got, want, "", {}) == 0 then n = n + 1 end
    end
    return n
end

---Stands for any string that has text in it.
---@param text string
---@return table
function containing(text)
    return setmetatable({
        text = "a text containing " .. show(text),
        fits = function(got) return type(got) == "string" and got:find(text, 1, true) ~= nil end,
    }, Matcher)
end

---Stands for any number from low to high, or a string that spells one.
---@param low number
---@param high number
---@return table
function between(low, high)
    return setmetatable({
        text = ("%s to %s"):format(low, high),
        fits = function(got)
            local number = got and tonumber(got)
            return number and number >= low and number <= high
        end,
    }, Matcher)
end

return Response, Headers
