-- One batch of tickets for a waiting room: the twin of line.go, on Redis's clock.
-- Times are Unix milliseconds, but those in the string `seen` are seconds.
local counts, seats, seen = KEYS[1], KEYS[2], KEYS[3]
local key = ARGV[1]
local active, session, idleTimeout = tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local opens, maxWaiting = tonumber(ARGV[5]), tonumber(ARGV[6])
local FIRST_TICKET = 7 -- each is a kind, a number, and whether the node vouches that its holder is inside
local NO_TICKET, NUMBERED, LOTTERY, OBSERVER = 0, 1, 2, 4
local GAP = 5000 -- so long without a call is an outage, in which nobody could be seen
local MAX_CALLED = 4096

local clock = redis.call("TIME")
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

---@param number number
---@return string
local function text(number) return string.format("%.0f", number) end

-- The first six are the counters of backend.go. origin is the number that `seen` starts at, pardon the time at
-- which every waiter counts as seen, and tended that of the last call. These names are stored, and so stay.
local fields = { "front", "next", "lots", "draw", "base", "drawn", "origin", "pardon", "tended" }
local stored = redis.call("HMGET", counts, "key", unpack(fields))
---@type table<string, number>
local room = {}
if stored[1] then
    for i, name in ipairs(fields) do room[name] = tonumber(stored[i + 1]) end
else
    -- Numbers start from the clock, above any that a room which Redis has lost gave out.
    local first = now * 1000
    room = {
        front = first, next = first, lots = 0, draw = first, base = 0, drawn = 0,
        origin = first, pardon = 0, tended = now,
    }
    redis.call("DEL", seats, seen)
    redis.call("HSET", counts, "key", key)
end
if stored[1] and stored[1] ~= key then return { stored[1] } end

-- Nobody is passed over for having been silent during an outage.
if now - room.tended > GAP then room.pardon = now end
room.tended = now
redis.call("ZREMRANGEBYSCORE", seats, "-inf", now)
if room.lots > 0 and now >= opens then
    room.base, room.drawn, room.draw, room.pardon = room.next, room.lots, room.draw + 1, now
    room.next, room.lots = room.next + room.lots, 0
end

---@param number number
---@return number
local function slot(number) return (number - room.origin) % maxWaiting end

---@param kind number
---@param number number
---@param vouched boolean
---@return number kind, number number
local function validate(kind, number, vouched)
    if kind == OBSERVER then return kind, number end
    if kind ~= NO_TICKET and redis.call("ZSCORE", seats, text(number)) then return kind, number end
    if vouched then
        redis.call("ZADD", seats, now + session, text(number))
        return kind, number
    end
    if kind ~= NUMBERED or number < room.front or number - room.front >= maxWaiting then
        if room.next - room.front + room.lots >= maxWaiting then return NO_TICKET, 0 end
        if now < opens then
            room.lots = room.lots + 1
            return LOTTERY, room.lots - 1
        end
        number = room.next
    end
    room.next = math.max(room.next, number + 1) -- a failover may have lost the last numbers given out
    redis.call("BITFIELD", seen, "SET", "u32", "#" .. slot(number), clock[1])
    return NUMBERED, number
end

local tickets = {}
for i = FIRST_TICKET, #ARGV, 3 do
    tickets[#tickets + 1] = { validate(tonumber(ARGV[i]), tonumber(ARGV[i + 1]), ARGV[i + 2] == "1") }
end

local inside = redis.call("ZCARD", seats)
if now >= opens and inside < active and room.front < room.next then
    local first = slot(room.front)
    local count = math.min(room.next - room.front, MAX_CALLED, maxWaiting - first)
    local times = redis.call("GETRANGE", seen, 4 * first, 4 * (first + count) - 1)
    for i = 1, count do
        if inside >= active then break end
        local last = 4 * i <= #times and struct.unpack(">I4", times, 4 * i - 3) or 0
        local due = math.max((last + 1) * 1000, room.pardon) + idleTimeout
        if due > now then inside = inside + redis.call("ZADD", seats, "NX", due, text(room.front)) end
        room.front = room.front + 1
    end
    if room.front == room.next then
        room.origin = room.front
        redis.call("DEL", seen)
    end
end

local answer, changes = { key, room.front, room.next, room.lots, room.draw, room.base, room.drawn, inside }, {}
for _, ticket in ipairs(tickets) do
    local kind, number = ticket[1], ticket[2]
    local numbered = kind ~= NO_TICKET and kind ~= LOTTERY and kind ~= OBSERVER
    local admitted = numbered and redis.call("ZSCORE", seats, text(number))
    if admitted then redis.call("ZADD", seats, now + session, text(number)) end
    answer[#answer + 1], answer[#answer + 2], answer[#answer + 3] = kind, number, admitted and 1 or 0
end
for _, name in ipairs(fields) do changes[#changes + 1], changes[#changes + 2] = name, text(room[name]) end
redis.call("HSET", counts, unpack(changes))
return answer
