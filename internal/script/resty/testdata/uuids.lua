local show, uuid = require("support").show, require "resty.jit-uuid"

local dns = "6ba7b810-9dad-11d1-80b4-00c04fd430c8"
show(uuid.is_valid(uuid()), uuid() ~= uuid(), uuid():sub(15, 15))
show(uuid.seed(42), uuid(), uuid.generate_v4(), uuid())
for _, name in ipairs({"", "shop.example", "a", "b", "c"}) do
    show(uuid.generate_v3(dns, name), uuid.factory_v5(dns)(name))
end
show(uuid.generate_v5("shop", "a"))
show(uuid.generate_v3(dns, 1))
show(uuid.is_valid(dns:upper()), uuid.is_valid(dns .. "0"), uuid.is_valid((dns:gsub("80b4", "70b4"))), uuid.is_valid())
