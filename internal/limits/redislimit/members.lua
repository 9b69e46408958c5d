-- A total, or a window of distinct values. The first key is a hash:
--   n          the count
--   ends       when all of it is forgotten, if ever
--   joins      rises with each value that is counted anew, and is its serial number
--   v VALUE    "SERIAL REQUESTS"; REQUESTS is -1 once the value can no longer be refunded
--   r CLAIM    an open claim: the serial number of its value, or else its cost
-- The second is the values that are forgotten one by one, scored by when.
local counts, endings = KEYS[1], KEYS[2]
local action, value, claim = ARGV[1], ARGV[2], ARGV[3]

local function number(field) return tonumber(redis.call("HGET", counts, field)) end

local function reduce(by)
    if redis.call("HINCRBY", counts, "n", -by) <= 0 then
        redis.call("UNLINK", counts, endings)
    end
end

local function drop(member)
    redis.call("ZREM", endings, member)
    if redis.call("HDEL", counts, "v" .. member) == 1 then
        reduce(1)
    end
end

local function setMember(serial, requests)
    redis.call("HSET", counts, "v" .. value, string.format("%.0f %d", serial, requests))
end

if (number("ends") or math.huge) <= now then
    redis.call("UNLINK", counts, endings)
end
for _, member in ipairs(redis.call("ZRANGEBYSCORE", endings, 0, now, "LIMIT", 0, 100)) do
    drop(member)
end
local serial, requests = string.match(redis.call("HGET", counts, "v" .. value) or "", "(%S+) (%S+)")
serial, requests = tonumber(serial), tonumber(requests)

if action ~= "take" then
    local mark = tonumber(ARGV[4])
    if claim ~= "" then
        mark = number("r" .. claim)
        redis.call("HDEL", counts, "r" .. claim)
    end
    if mark and value == "" and action == "give" then
        reduce(mark)
    elseif mark and mark == serial and requests > 0 then
        if action == "give" and requests == 1 then
            drop(value)
        else
            setMember(serial, action == "give" and requests - 1 or -1)
        end
    end
    return 0
end

local cost, max, ttl, renewed = tonumber(ARGV[4]), tonumber(ARGV[5]), tonumber(ARGV[6]), ARGV[7] == "renewed"
local knownJoins, maxListed = ARGV[8], tonumber(ARGV[9])
local used, ends = number("n") or 0, number("ends") or now

if not serial and cost > max - used then
    local soonest = tonumber(redis.call("ZRANGE", endings, 0, 0, "WITHSCORES")[2]) or ends
    local joins, listed = redis.call("HGET", counts, "joins") or "0", nil
    if joins ~= knownJoins and used <= maxListed then
        listed = {}
        for _, field in ipairs(redis.call("HKEYS", counts)) do
            if field:sub(1, 1) == "v" then
                listed[#listed + 1] = field:sub(2, 9)
            end
        end
    end
    return { 0, cost <= max and soonest - now or 0, max - used, ends - now, joins, "", listed and table.concat(listed) }
end

if not serial then
    used = redis.call("HINCRBY", counts, "n", ARGV[4])
    if value ~= "" then
        redis.call("HSETNX", counts, "joins", now)
        serial, requests = redis.call("HINCRBY", counts, "joins", 1), 0
    end
end
local mark = ""
if requests ~= -1 then
    mark = string.format("%.0f", serial or cost)
    if serial then
        setMember(serial, requests + 1)
    end
    if claim ~= "" then
        redis.call("HSET", counts, "r" .. claim, mark)
    end
end
if ttl > 0 and (renewed or ends == now) then
    ends = now + ttl
    redis.call("HSET", counts, "ends", ends)
    if renewed and serial then
        redis.call("ZADD", endings, ends, value)
    end
    for _, key in ipairs(KEYS) do
        redis.call("PEXPIRE", key, math.ceil(ttl / 1000) + 1000)
    end
elseif ttl == 0 and redis.call("HDEL", counts, "ends") == 1 then -- a reload has removed idle=
    redis.call("PERSIST", counts)
    redis.call("UNLINK", endings)
end
return { cost, 0, max - used, ends - now, mark, "" }
