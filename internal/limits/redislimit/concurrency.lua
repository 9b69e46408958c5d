-- Requests in progress. The first key is their sum. The second is their permits, each
-- 16 random bytes and then its cost, scored by when it lapses unless its node renews it.
local sum, permits = KEYS[1], KEYS[2]
local action, ttl = ARGV[1], tonumber(ARGV[2])

local function free(permit)
    if redis.call("ZREM", permits, permit) == 1 and redis.call("DECRBY", sum, permit:sub(17)) <= 0 then
        redis.call("UNLINK", sum, permits)
    end
end

if action == "give" then
    free(ARGV[3])
    return 0
end
for _, permit in ipairs(redis.call("ZRANGEBYSCORE", permits, 0, now, "LIMIT", 0, 1000)) do
    free(permit)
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
    if redis.call("ZADD", permits, now + ttl, ARGV[i]) == 1 then
        redis.call("INCRBY", sum, ARGV[i]:sub(17))
    end
end
for _, key in ipairs(KEYS) do
    redis.call("PEXPIRE", key, ttl / 1000)
end
return reply
