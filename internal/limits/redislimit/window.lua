-- A fixed or sliding window. The key is a hash of counts, each under the microsecond at which it is forgotten.
local action, units = ARGV[1], tonumber(ARGV[2])

if action == "give" then
    if redis.call("HEXISTS", KEYS[1], ARGV[3]) == 1 and redis.call("HINCRBY", KEYS[1], ARGV[3], -units) <= 0 then
        redis.call("HDEL", KEYS[1], ARGV[3])
    end
    return 0
end

local wanted, max, length, slice = tonumber(ARGV[3]), tonumber(ARGV[4]), tonumber(ARGV[5]), tonumber(ARGV[6])
local fields, counts, endings, used, last = redis.call("HGETALL", KEYS[1]), {}, {}, 0, now
for i = 1, #fields, 2 do
    local ending = tonumber(fields[i])
    if ending <= now then
        redis.call("HDEL", KEYS[1], fields[i])
    else
        endings[#endings + 1], counts[ending] = ending, tonumber(fields[i + 1])
        used, last = used + counts[ending], math.max(last, ending)
    end
end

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
redis.call("PEXPIRE", KEYS[1], math.ceil((last - now) / 1000) + 1000)
return { units, 0, max - used - units, last - now, field, "" }
