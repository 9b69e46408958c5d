local names = {"colour", "size", "page", "sort", "brand", "price"}
return function()
    local parts = {}
    for i, name in ipairs(names) do table.insert(parts, name .. "=" .. i * 7) end
    table.sort(parts)
    return "cache:" .. #parts .. ":" .. table.concat(parts, "&")
end
