-- A fixed or sliding window. The key is a hash of counts, each under the microsecond at which it is forgotten.
-- Its field 0 is "WINDOW TIME": the window that those were worked out with, and when the last was charged.
local action, units = ARGV[1], tonumber(ARGV[2])

if action == "give" then
    if redis.call("HEXISTS", KEYS[1], ARGV[3]) == 1 and redis.call("HINCRBY", KEYS[1], ARGV[3], -units) <= 0 then
        redis.call("HDEL", KEYS[1], ARGV[3])
    end
    return 0
end

local wanted, max, window = tonumber(ARGV[3]), tonumber(ARGV[4]), tonumber(ARGV[5])
local fields, counts, endings, used, last = redis.call("HGETALL", KEYS[1]), {}, {}, 0, now
local before, chargedAt = string.match(redis.call("HGET", KEYS[1], "0") or "", "(%S+) (%S+)")
before, chargedAt = tonumber(before), tonumber(chargedAt) or now

local function save(at)
    redis.call("HSET", KEYS[1], "0", string.format("%.0f %.0f", window, at))
    redis.call("PEXPIRE", KEYS[1], math.ceil((last - now) / 1000) + 1000)
end

local retimed = before ~= window and #fields > 0
for i = 1, #fields, 2 do
    local ending = tonumber(fields[i])
    if ending > now and retimed then
        ending = math.min(ending + window - (before or window), chargedAt + window)
    end
    if ending > now then
        if not counts[ending] then
            endings[#endings + 1] = ending
        end
        counts[ending] = (counts[ending] or 0) + fields[i + 1]
        used, last = used + fields[i + 1], math.max(last, ending)
    elseif fields[i] ~= "0" then
        redis.call("HDEL", KEYS[1], fields[i])
    end
end
if retimed then
    redis.call("UNLINK", KEYS[1])
    for ending, count in pairs(counts) do
        redis.call("HSET", KEYS[1], string.format("%.0f", ending), count)
    end
    save(chargedAt)
end
if action == "visit" then
    return 0
end

local length, slice = tonumber(ARGV[6]), tonumber(ARGV[7])
if units > max - used then
    table.sort(endings)
    local left = used
    for _, ending in ipairs(endings) do
        left = left - counts[ending]
        if units <= max - left then
            return { 0, ending - now, max - used, last - now, "", "" }
        end
    end
    return { 0, 0, max - used, last - now, "", "" }
end

local ending = last > now and last or now + length
if slice > 0 then
    ending = math.ceil((now + length) / slice) * slice
end
units, last = math.min(wanted, max - used), math.max(last, ending)
local field = string.format("%.0f", ending)
redis.call("HINCRBY", KEYS[1], field, units)
save(now)
return { units, 0, max - used - units, last - now, field, "" }
