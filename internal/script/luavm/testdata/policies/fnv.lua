local user = ("shopper-"):rep(8)
return function()
    local hash = 2166136261
    for i = 1, #user do
        hash = bit.bxor(hash, string.byte(user, i))
        hash = bit.tobit(bit.lshift(hash, 24) + hash * 403)
    end
    return math.abs(hash) % 100
end
