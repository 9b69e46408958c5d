-- Reads the request's cookies and sets the response's.
local cookie = {_VERSION = "0.01"}
local class = {__index = cookie}

-- Of two cookies of one name, the later counts.
local function parse(header)
    local values = {}
    for pair in header:gmatch("[^;]+") do
        local name, value = pair:match("^[ \t]*([^= \t][^=]*)=(.*)")
        if name then values[name] = value:match("^[^ \t]*") end
    end
    return values
end

function cookie.new()
    return setmetatable({_cookie = ngx.var.http_cookie}, class)
end

function cookie:get_all()
    if not self._cookie then return nil, "no cookie found in the current request" end
    self.cookie_table = self.cookie_table or parse(self._cookie)
    return self.cookie_table
end

function cookie:get(name)
    local values, err = self:get_all()
    if not values then return nil, err end
    return values[name]
end

function cookie:get_cookie_size()
    return #(self._cookie or "")
end

local same_sites = {Strict = true, Lax = true, None = true}

function cookie.get_cookie_string(fields)
    if not fields.key or not fields.value then
        return nil, 'missing cookie field "key" or "value"'
    end
    local parts = {fields.key .. "=" .. fields.value}
    -- A value that came from a visitor must not bring attributes of its own.
    if parts[1]:find("[;%c]") then
        return nil, "the cookie holds a semicolon or a control character"
    end
    local function attribute(name, value)
        if value then parts[#parts + 1] = name .. value end
    end
    attribute("Expires=", fields.expires)
    attribute("Max-Age=", fields["max-age"] or fields.max_age)
    attribute("Domain=", fields.domain)
    attribute("Path=", fields.path)
    attribute("Secure", fields.secure and "")
    attribute("HttpOnly", fields.httponly and "")
    if same_sites[fields.samesite] then
        attribute("SameSite=", fields.samesite)
    elseif fields.samesite then
        ngx.log(ngx.WARN, "SameSite value must be 'Strict', 'Lax' or 'None'")
    end
    attribute("", fields.extension)
    return table.concat(parts, "; ")
end

function cookie:set(fields)
    local line, err = cookie.get_cookie_string(fields)
    if not line then return nil, err end
    local lines = ngx.header["Set-Cookie"]
    if type(lines) ~= "table" then lines = {lines} end
    for _, other in ipairs(lines) do
        if other == line then return true end
    end
    lines[#lines + 1] = line
    ngx.header["Set-Cookie"] = lines
    return true
end

return cookie
