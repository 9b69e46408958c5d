-- A token or leaky bucket. The key is "TOKENS MICROSECONDS": what was owed, and when.
local action, rate = ARGV[1], tonumber(ARGV[2]) / tonumber(ARGV[3])
local epsilon = math.min(1e-7, rate / 2) -- more than the rounding of these sums, and less than a microsecond

local owed, since = string.match(redis.call("GET", KEYS[1]) or "0 0", "(%S+) (%S+)")
now = math.max(now, tonumber(since))
owed = math.max(owed - (now - since) * rate, 0)

local function owe(tokens)
    local state = string.format("%.17g %.0f", tokens, now)
    redis.call("SET", KEYS[1], state, "PX", math.min(math.ceil(tokens / rate / 1000) + 1000, 1e15))
end

-- The key of a bucket that has been slowed must outlast its debt. One whose own rate is slower still keeps its time.
if action == "visit" then
    local left = redis.call("PTTL", KEYS[1])
    if left > 0 and left < owed / rate / 1000 then
        owe(owed)
    end
    return 0
end

local undelayed, maxAhead, units = tonumber(ARGV[4]), tonumber(ARGV[5]), tonumber(ARGV[6])
if action == "give" then
    local ahead = (tonumber(ARGV[7]) - now) * rate
    -- Others have been told their turns, and the next to come would share the last of them.
    if ahead > 0 and not (maxAhead > undelayed and owed > undelayed and owed > ahead + 0.5) then
        owe(math.max(owed - math.min(units, ahead), 0))
    end
    return 0
end

local prepaid, wanted = tonumber(ARGV[7]), tonumber(ARGV[8])
local room = maxAhead - owed - prepaid + epsilon
if room < 0 then
    return { 0, math.ceil(-room / rate), 0, 0, "", string.format("%.17g", owed) }
end
units = math.min(wanted, units + math.floor(room))
owe(owed + units)
return { units, 0, 0, 0, string.format("%.17g", now + (owed + units) / rate), string.format("%.17g", owed) }
