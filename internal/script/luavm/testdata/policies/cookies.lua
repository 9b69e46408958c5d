local header = "_ga=GA1.1.000004711.1700000000; currency=EUR; consent=necessary%2Cstatistics; session=0f3a9c; cart=17"
return function()
    local cookies = {}
    for name, text in header:gmatch("([^=;%s]+)=([^;]*)") do cookies[name] = text end
    local from = header:find("session=", 1, true)
    return cookies.currency:lower(), header:sub(from + 8):match("^%x+"), tonumber(cookies.cart)
end
