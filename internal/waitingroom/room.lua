-- One batch of tickets for a waiting room: the twin of line.go, on Redis's clock.
-- Times are Unix milliseconds, but those in the string `seen` are seconds.
-- `seats` and `late` are sorted sets of numbers by their end. `clients` has a list of CLIENT for each seat,
-- and `places` a list of PLACE for each network.
local counts, seats, seen, late, clients, places = unpack(KEYS)
local key = ARGV[1]
local active, session, idleTimeout = tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local opens, maxWaiting, trial = tonumber(ARGV[5]), tonumber(ARGV[6]), tonumber(ARGV[7])
local perAddress, perCookie = tonumber(ARGV[8]), tonumber(ARGV[9])
local FIRST_VISIT, VISIT_ARGS = 10, 8
local NO_TICKET, NUMBERED, LOTTERY, PROVISIONAL, OBSERVER, INVITED = 0, 1, 2, 3, 4, 5
local WAIT, ADMITTED, ON_TRIAL = 0, 1, 2
local CLIENT = ">I4d" -- its id, and its end
local PLACE = ">BddI4" -- a kind, a number, a lot's draw, and the id of the ticket that was traded for it
local MAX_LATE = 2097152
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
    redis.call("DEL", seats, seen, late, clients, places)
    redis.call("HSET", counts, "key", key)
end
if stored[1] and stored[1] ~= key then return { stored[1] } end

-- Nobody is passed over for having been silent during an outage.
if now - room.tended > GAP then room.pardon = now end
room.tended = now
for _, number in ipairs(redis.call("ZRANGEBYSCORE", seats, "-inf", now)) do redis.call("HDEL", clients, number) end
redis.call("ZREMRANGEBYSCORE", seats, "-inf", now)
redis.call("ZREMRANGEBYSCORE", late, "-inf", now)
if room.lots > 0 and now >= opens then
    room.base, room.drawn, room.draw, room.pardon = room.next, room.lots, room.draw + 1, now
    room.next, room.lots = room.next + room.lots, 0
end

local inside, promised = redis.call("ZCARD", seats), redis.call("ZCARD", late)

---@return number
local function waiting() return room.next - room.front + room.lots end

if inside + promised + waiting() == 0 then redis.call("UNLINK", clients, places) end

---@param number number
---@return number
local function slot(number) return (number - room.origin) % maxWaiting end

---@param set string
---@param number number
---@return boolean
local function has(set, number) return redis.call("ZSCORE", set, text(number)) ~= false end

---@param number number
---@param ends number
local function hold(number, ends) inside = inside + redis.call("ZADD", seats, text(ends), text(number)) end

---@class Visit
---@field kind number
---@field number number
---@field id number
---@field network string
---@field client number
---@field vouched boolean
---@field late boolean
---@field drawn boolean

---@class Place
---@field kind number
---@field number number
---@field draw number
---@field givenFor number

---@param place Place
---@return boolean
local function stillCounts(place)
    if place.kind == LOTTERY then
        local trading = room.front < room.base + room.drawn or now < opens + idleTimeout
        return place.draw == room.draw or place.draw == room.draw - 1 and trading
    end
    return place.number >= room.front or has(seats, place.number) or has(late, place.number)
end

-- Each network's places are read once for a batch, however many of its visits come from there.
---@type table<string, Place[]>
local held = {}

---@param visit Visit
---@return Place[]
local function placesOf(visit)
    if perAddress == 0 then return {} end
    if not held[visit.network] then
        local list, packed, at = {}, redis.call("HGET", places, visit.network) or "", 1
        while at <= #packed do
            local place = {}
            place.kind, place.number, place.draw, place.givenFor, at = struct.unpack(PLACE, packed, at)
            if stillCounts(place) then list[#list + 1] = place end
        end
        held[visit.network] = list
    end
    return held[visit.network]
end

local function savePlaces()
    for network, list in pairs(held) do
        local packed = {}
        for i, place in ipairs(list) do
            packed[i] = struct.pack(PLACE, place.kind, place.number, place.draw, place.givenFor)
        end
        redis.call("HSET", places, network, table.concat(packed))
    end
end

---@param visit Visit
---@param kind number
---@param number number
---@param givenFor number
local function addPlace(visit, kind, number, givenFor)
    table.insert(placesOf(visit), { kind = kind, number = number, draw = room.draw, givenFor = givenFor })
end

---@param count number
---@return boolean
local function allows(count) return perAddress == 0 or count < perAddress end

---@param visit Visit
local function replaceLot(visit)
    local lot
    for _, place in ipairs(placesOf(visit)) do
        if place.kind == NUMBERED and place.number == visit.number then return end
        if place.kind == LOTTERY then lot = lot or place end
    end
    if lot then lot.kind, lot.number, lot.givenFor = NUMBERED, visit.number, 0 end
end

---@param number number
---@return number kind, number number
local function keepWaiting(number)
    if number >= room.front then
        room.next = math.max(room.next, number + 1) -- a failover may have lost the last numbers given out
        redis.call("BITFIELD", seen, "SET", "u32", "#" .. slot(number), clock[1])
    end
    return NUMBERED, number
end

---@param visit Visit
---@return number kind, number number
local function seatLateComer(visit)
    if not has(late, visit.number) then
        if not allows(#placesOf(visit)) or promised >= MAX_LATE then return NO_TICKET, 0 end
        addPlace(visit, NUMBERED, visit.number, 0)
    end
    if inside >= active or now < opens then
        promised = promised + redis.call("ZADD", late, text(now + idleTimeout), text(visit.number))
    else
        promised = promised - redis.call("ZREM", late, text(visit.number))
        hold(visit.number, now + session)
    end
    return NUMBERED, visit.number
end

---@param visit Visit
---@return number kind, number number
local function givePlace(visit)
    for _, earlier in ipairs(placesOf(visit)) do
        if earlier.givenFor == visit.id then
            if earlier.kind == NUMBERED then return keepWaiting(earlier.number) end
            if earlier.draw == room.draw then return LOTTERY, earlier.number end
        end
    end
    if waiting() >= maxWaiting or not allows(#placesOf(visit)) then return NO_TICKET, 0 end
    if now < opens then
        room.lots = room.lots + 1
        addPlace(visit, LOTTERY, room.lots - 1, visit.id)
        return LOTTERY, room.lots - 1
    end
    addPlace(visit, NUMBERED, room.next, visit.id)
    return keepWaiting(room.next)
end

---@param visit Visit
---@return number kind, number number
local function validate(visit)
    local kind, number = visit.kind, visit.number
    if visit.drawn then replaceLot(visit) end
    if kind == NO_TICKET or kind == OBSERVER then return kind, number end
    if kind ~= INVITED and has(seats, number) then return kind, number end
    if visit.vouched then
        hold(number, now + session)
        return kind, number
    end
    if kind ~= NUMBERED then return givePlace(visit) end
    if number >= room.front and number - room.front < maxWaiting then return keepWaiting(number) end
    if visit.late or has(late, number) then return seatLateComer(visit) end
    return givePlace(visit)
end

local function callWaiters()
    if now < opens or inside + promised >= active or room.front == room.next then return end
    local first = slot(room.front)
    local count = math.min(room.next - room.front, MAX_CALLED, maxWaiting - first)
    local times = redis.call("GETRANGE", seen, 4 * first, 4 * (first + count) - 1)
    for i = 1, count do
        if inside + promised >= active then break end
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

-- use holds a seat for a session, unless as many other clients use it as may.
---@param number number
---@param client number
---@return boolean
local function use(number, client)
    if perCookie > 0 then
        local others, packed, at = {}, redis.call("HGET", clients, text(number)) or "", 1
        while at <= #packed do
            local id, ends, after = struct.unpack(CLIENT, packed, at)
            if id ~= client and ends > now then others[#others + 1] = packed:sub(at, after - 1) end
            at = after
        end
        if #others >= perCookie then return false end
        redis.call("HSET", clients, text(number), table.concat(others) .. struct.pack(CLIENT, client, now + session))
    end
    hold(number, now + session)
    return true
end

---@param visit Visit
---@return number kind, number number, number verdict
local function greet(visit)
    local free = waiting() == 0 and inside + promised < active and now >= opens
    if not free or not allows(math.floor(#placesOf(visit) * 3 / 2)) then return INVITED, 0, WAIT end
    local number = room.next
    room.front, room.next, room.origin = number + 1, number + 1, number + 1
    hold(number, now + trial)
    addPlace(visit, NUMBERED, number, 0)
    return NUMBERED, number, ON_TRIAL
end

---@param visit Visit
---@param kind number
---@param number number
---@return number kind, number number, number verdict
local function admit(visit, kind, number)
    if visit.kind == NO_TICKET then return greet(visit) end
    if kind ~= NUMBERED and kind ~= PROVISIONAL or not has(seats, number) then return kind, number, WAIT end
    if use(number, visit.client) then return kind, number, ADMITTED end
    return greet(visit)
end

local visits, tickets = {}, {}
for i = FIRST_VISIT, #ARGV, VISIT_ARGS do
    visits[#visits + 1] = {
        kind = tonumber(ARGV[i]), number = tonumber(ARGV[i + 1]), id = tonumber(ARGV[i + 2]),
        network = ARGV[i + 3], client = tonumber(ARGV[i + 4]),
        vouched = ARGV[i + 5] == "true", late = ARGV[i + 6] == "true", drawn = ARGV[i + 7] == "true",
    }
    tickets[#visits] = { validate(visits[#visits]) }
end
callWaiters()
for i, visit in ipairs(visits) do tickets[i] = { admit(visit, unpack(tickets[i])) } end
savePlaces()

local answer, changes = { key, room.front, room.next, room.lots, room.draw, room.base, room.drawn, inside }, {}
for _, ticket in ipairs(tickets) do
    for _, value in ipairs(ticket) do answer[#answer + 1] = value end
end
for _, name in ipairs(fields) do changes[#changes + 1], changes[#changes + 2] = name, text(room[name]) end
redis.call("HSET", counts, unpack(changes))
return answer
