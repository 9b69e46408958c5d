local show, rate = require("support").show, require "resty.limit.rate"

local limit = rate.new("store", 500, 4, 2, 700)
for _, step in ipairs({{3, 0}, {1, 10}, {1, 20}, {2, 30}, {2, 400}, {1, 510}, {9, 600}, {1, 5100}, {4, 5200}}) do
    show(limit:take("a", step[1], false, 1e6 + step[2]))
    show(limit:take("a", step[1], true, 1e6 + step[2]))
end
limit:set_max_wait()
show(limit:take("a", 50, true, 1e6 + 5300))
show(limit:take_available("b", 3, 0), limit:take_available("b", 3, 1), limit:take_available("b", 3, 2),
    limit:take_available("b", 3, 500), limit:take_available("b", 0))

limit = rate.new("store", 1e7, 2, nil, 0)
show(limit:uncommit("c"))
for _ = 1, 3 do show(limit:incoming("c", true)) end
show(limit:uncommit("c"), limit:incoming("c", true))
ngx.shared.store:set("d", 1)
show(limit:incoming("d", true))
show(rate.new("none", 1, 1))
show((pcall(rate.new, "store", 0, 1)), (pcall(limit.take, limit, "c", 0)))
