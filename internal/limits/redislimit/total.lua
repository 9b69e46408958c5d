-- A total is members.lua, and an index by which a count that Redis has lost is told from one that never was.
-- Each change gives a key a stamp, in its field "at": the time, or else one more than the last. The index is a hash:
--   epoch      when it was begun
--   origin     why: "new"; "reset" by an operator; "loss", when an operator has reset one key of a zone in doubt;
--              or "healed" once a doubt or a loss is older than the idle time
--   doubt      "EPOCH LATEST SINCE HOST": a node knows of a sale that the index lacks. Nothing else is changed,
--              and no node forgets what it knew, so the doubt ends if the data comes back.
--   latest     the stamp of the zone's last sale, or 0
--   k KEY      "STAMP ENDS" of each key that has a count; ENDS is 0 for never
--   o START    the epoch of the loss since which a key has been reset; START is as much of KEY as operators are shown
--   server     the run_id of the Redis that last had it
--   hold       until when nothing is sold, and "awaited", since when a node must have been seen to be waited for
-- Its ":ends" has the keys that end, scored by when. Its ":nodes" has "STAMP SEEN SERVER" for each node.
--
-- A call has three steps: check the index, change the key, and record that in the index. They are one script, but
-- in a Cluster the two are on different shards, and the node carries the answer of each step to the next.
local index, ending, nodes = KEYS[#KEYS - 2], KEYS[#KEYS - 1], KEYS[#KEYS]
local steps, node, key, idle = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4])
local knownEpoch, knownLatest, ownLatest = tonumber(ARGV[5]), tonumber(ARGV[6]), tonumber(ARGV[7])
local state, epoch, latest = ARGV[8], tonumber(ARGV[9]), tonumber(ARGV[10])
local stamp, ends, changed = tonumber(ARGV[11]), tonumber(ARGV[12]), tonumber(ARGV[13])
local host, action, answer = ARGV[14], ARGV[15], 0
local resetField, isEmpty = "o" .. key:sub(2, 9), false

local second = 1e6
local seenEvery, awaitedFor, nodeLife = 10 * second, 30 * second, 86400 * second
local serverHold, resetHold = 2 * second, 10 * second
local mostOldFields = 256
local emptyKeyLife = 3600 * second -- as long as a node goes on trying to record a refund

local function field(name) return redis.call("HGET", index, name) end

local function pair(text)
    local first, other, rest = string.match(text or "0 0", "(%S+) (%S+) ?(.*)")
    return tonumber(first), tonumber(other), rest
end

local function noteNode(own, server)
    redis.call("HSET", nodes, node, string.format("%.0f %.0f %s", own, now, server))
end

local function eachNode(visit)
    local all = redis.call("HGETALL", nodes)
    for i = 1, #all, 2 do
        visit(all[i], pair(all[i + 1]))
    end
end

local function begin(origin)
    epoch = math.max(now, knownEpoch + 1, (tonumber(field("epoch")) or 0) + 1)
    latest = origin == "loss" and epoch or 0 -- so that the nodes remember a loss through another
    if origin == "reset" then
        redis.call("UNLINK", index, ending)
    end
    redis.call("HDEL", index, "doubt")
    redis.call("HSET", index, "epoch", epoch, "origin", origin, "latest", latest)
    return origin
end

-- hasLost reports whether the node knows of a sale that should still count, and that the index has not.
local function hasLost(origin, own)
    if knownLatest == 0 or idle > 0 and knownLatest + idle <= now then
        return false
    elseif epoch ~= knownEpoch then
        return not epoch or epoch < knownEpoch or origin == "new"
    end
    return latest < knownLatest or own < ownLatest and now - ownLatest < nodeLife
end

local function isLater(oneEpoch, oneLatest, otherEpoch, otherLatest)
    return otherLatest == 0 or oneEpoch > otherEpoch or oneEpoch == otherEpoch and oneLatest > otherLatest
end

local function raiseDoubt()
    if isLater(knownEpoch, knownLatest, pair(field("doubt"))) then
        redis.call("HSET", index, "doubt", string.format("%.0f %.0f %.0f %s", knownEpoch, knownLatest, now, host))
    end
end

-- weighDoubt returns the origin. While the doubt stands, the answer names who has it, and the last sale known to any.
local function weighDoubt(origin, doubt)
    local lackedEpoch, lackedLatest, rest = pair(doubt)
    local since, by = rest:match("(%S+) ?(.*)")
    if action == "reset" then
        return begin("loss")
    elseif idle > 0 and math.max(since, lackedLatest) + idle <= now then
        return begin("healed")
    elseif isLater(lackedEpoch, lackedLatest, epoch, latest) then
        epoch, latest = lackedEpoch, lackedLatest
    end
    state, answer = "doubted", by
    return origin
end

-- isHeld keeps a Redis that has restarted, or taken over, from selling until each node has said what it knows.
local function isHeld(own, seen, seenOn)
    local info = redis.pcall("INFO", "server")
    local server, before = type(info) == "string" and info:match("run_id:(%x+)") or "", field("server")
    if server ~= before then
        redis.call("HSET", index, "server", server)
    end
    if before and server ~= before then
        local last = 0
        eachNode(function(_, _, at) last = math.max(last, at) end)
        redis.call("HSET", index, "hold", now + serverHold, "awaited", last - awaitedFor)
    end
    if seen == 0 then
        eachNode(function(other, _, at)
            if now - at > nodeLife then
                redis.call("HDEL", nodes, other)
            end
        end)
    end
    if seenOn ~= server or now - seen > seenEvery then
        noteNode(own, server)
    end
    local hold = tonumber(field("hold"))
    if not hold then
        return false
    end
    local awaited = tonumber(field("awaited"))
    local held = not awaited
    eachNode(function(_, _, at, on) held = held or on ~= server and at >= awaited end)
    if held and now < hold then
        return true
    end
    redis.call("HDEL", index, "hold", "awaited")
    return false
end

local function prune()
    for _, ended in ipairs(redis.call("ZRANGEBYSCORE", ending, 0, now - 60 * second, "LIMIT", 0, 100)) do
        redis.call("HDEL", index, "k" .. ended)
        redis.call("ZREM", ending, ended)
    end
end

local function check()
    local head = redis.call("HMGET", index, "epoch", "latest", "origin")
    local own, seen, seenOn = pair(redis.call("HGET", nodes, node))
    local origin = head[3]
    epoch, latest = tonumber(head[1]), tonumber(head[2])
    local lacksSale = hasLost(origin, own)
    if not epoch then
        origin = begin("new")
    elseif origin == "loss" and idle > 0 and epoch + idle <= now then
        origin = "healed"
        redis.call("HSET", index, "origin", origin)
    end
    if lacksSale then
        raiseDoubt()
    end
    state = isHeld(own, seen, seenOn) and "held" or "ok"
    local doubt = field("doubt")
    if doubt then
        origin = weighDoubt(origin, doubt)
    end
    if origin == "loss" and state ~= "doubted" and tonumber(field(resetField)) ~= epoch then
        state = "zone lost"
    end
    stamp, ends = pair(field("k" .. key))
    if action == "reset" then
        state = "ok"
    elseif key == "" then
        prune()
    end
end

local function read()
    local found = redis.call("HMGET", KEYS[1], "at", "n", "ends")
    return tonumber(found[1]) or 0, tonumber(found[2]) or 0, tonumber(found[3]) or 0
end

-- hasOnlyOldClaims reports whether all of the count is open claims that 0.1.0 made. A node of that release may give
-- them back, which removes the key and tells no index. A key with many fields is taken to have some sale.
local function hasOnlyOldClaims(count)
    if count == 0 or redis.call("HLEN", KEYS[1]) > mostOldFields then
        return false
    end
    local all, claimed = redis.call("HGETALL", KEYS[1]), 0
    for i = 1, #all, 2 do
        local kind, value = all[i]:sub(1, 1), all[i + 1]
        if kind == "r" and value:sub(1, 1) == "+" or kind == "v" and value:sub(-3) == " -1" then
            return false
        end
        claimed = claimed + (kind == "r" and tonumber(value) or 0) -- a serial number is more than any count
    end
    return claimed >= count
end

local function change()
    local at, countBefore, endsBefore = read()
    if action == "reset" then
        redis.call("UNLINK", KEYS[1], KEYS[2])
    elseif at < stamp and (ends == 0 or ends > now) then
        state = "key lost"
        return
    else
        local args = {}
        for i = 15, #ARGV do
            args[#args + 1] = ARGV[i]
        end
        answer = members(args)
    end
    local _, count, endsAfter = read()
    local claimed = action == "take" and answer[1] > 0 and answer[5] ~= ""
    local isUnlisted = count > 0 and (stamp == 0 or at ~= stamp or ends ~= endsAfter)
    local isPending = count == 0 and at > stamp and stamp > 0 -- it was emptied, and that was not recorded
    if not (claimed or isUnlisted or isPending or action == "reset" or count ~= countBefore or endsAfter ~= endsBefore) then
        return
    end
    isEmpty = count == 0
    local mayVanish = isEmpty or not claimed and hasOnlyOldClaims(count)
    stamp, ends = math.max(now, at + 1, stamp + 1), mayVanish and now or endsAfter
    changed = count > 0 and action ~= "give" and 2 or 1
    redis.call("HSET", KEYS[1], "at", stamp)
    if count == 0 then
        redis.call("PEXPIRE", KEYS[1], emptyKeyLife / 1000)
    elseif endsAfter == 0 then
        redis.call("PERSIST", KEYS[1])
    end
end

local function record()
    if tonumber(field("epoch")) ~= epoch or field("doubt") then
        state = "held"
        return
    end
    if stamp > pair(field("k" .. key)) then
        if ends == 0 then
            redis.call("ZREM", ending, key)
        else
            redis.call("ZADD", ending, ends, key)
        end
        redis.call("HSET", index, "k" .. key, string.format("%.0f %.0f", stamp, ends))
    end
    if action == "reset" and field("origin") == "loss" then
        redis.call("HSET", index, resetField, epoch)
    end
    if changed == 2 then
        latest = math.max(now, tonumber(field("latest")) + 1)
        redis.call("HSET", index, "latest", latest)
        noteNode(latest, field("server") or "")
    end
    prune()
end

if steps == "hold" then
    check()
    redis.call("HSET", index, "hold", now + resetHold)
    redis.call("HDEL", index, "awaited")
elseif steps == "reset" then
    begin("reset")
elseif steps == "recover" then -- a reset of all keys but those that have been reset since the loss
    if field("origin") == "loss" then
        redis.call("HSET", index, "origin", "reset")
    end
    redis.call("HDEL", index, "hold", "awaited")
    check()
end
if steps == "all" or steps == "check" then
    check()
end
if (steps == "all" or steps == "change") and state == "ok" then
    change()
end
if (steps == "all" or steps == "record") and changed > 0 then
    record()
end
if steps == "all" and isEmpty then
    redis.call("UNLINK", KEYS[1]) -- no other call is between its steps, so none needs the stamp
end
return { state, epoch, latest, stamp, ends, changed, answer }
