-- Requests in progress. The first key is their sum. The second is their places, each
-- 16 random bytes and then its cost, scored by when it lapses unless its node renews it.
local sum, places = KEYS[1], KEYS[2]
local action, life = ARGV[1], tonumber(ARGV[2])

local function free(place)
    if redis.call("ZREM", places, place) == 1 and redis.call("DECRBY", sum, place:sub(17)) <= 0 then
        redis.call("UNLINK", sum, places)
    end
end

if action == "give" then
    free(ARGV[3])
    return 0
end
for _, place in ipairs(redis.call("ZRANGEBYSCORE", places, 0, now, "LIMIT", 0, 1000)) do
    free(place)
end

local reply, last = 0, #ARGV
if action == "take" then
    local cost, room = tonumber(ARGV[3]:sub(17)), ARGV[4] - (redis.call("GET", sum) or 0)
    if cost > room then
        return { 0, 1e6, 0, 1e6, "", "" }
    end
    reply, last = { cost, 0, room - cost, 1e6, "", "" }, 3
end
for i = 3, last do
    if redis.call("ZADD", places, now + life, ARGV[i]) == 1 then
        redis.call("INCRBY", sum, ARGV[i]:sub(17))
    end
end
for _, key in ipairs(KEYS) do
    redis.call("PEXPIRE", key, life / 1000)
end
return reply
