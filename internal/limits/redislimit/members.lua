-- A total, or a window of distinct values. The first key is a hash:
--   n          the count
--   ends       when all of it is forgotten, if ever
--   ttl        the window or idle time that ends was worked out with
--   joins      rises with each value that is counted anew, and is its serial number
--   v VALUE    "SERIAL REQUESTS"; REQUESTS is -1 once the value can no longer be refunded
--   r CLAIM    an open claim: the serial number of its value, or else its cost; after a "+", unless 0.1.0 made it
--   i MOVE     a node's own count has been added
-- The second is the values that are forgotten one by one, scored by when.
local function members(args)
    local counts, endings = KEYS[1], KEYS[2]
    local action, value, claim = args[1], args[2], args[3]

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

    local function expire(most)
        if (number("ends") or math.huge) <= now then
            redis.call("UNLINK", counts, endings)
        end
        for _, member in ipairs(redis.call("ZRANGEBYSCORE", endings, 0, now, "LIMIT", 0, most)) do
            drop(member)
        end
    end

    local function getMember()
        local serial, requests = string.match(redis.call("HGET", counts, "v" .. value) or "", "(%S+) (%S+)")
        return tonumber(serial), tonumber(requests)
    end

    local function setMember(serial, requests)
        redis.call("HSET", counts, "v" .. value, string.format("%.0f %d", serial, requests))
    end

    local function nextSerial()
        redis.call("HSETNX", counts, "joins", now)
        return redis.call("HINCRBY", counts, "joins", 1)
    end

    if action == "keep" or action == "give" then
        if action == "give" then
            expire(100)
        end
        local serial, requests = getMember()
        local mark, isOld = tonumber(args[4]), false
        if claim ~= "" then
            local stored = redis.call("HGET", counts, "r" .. claim)
            mark, isOld = tonumber(stored), stored and stored:sub(1, 1) ~= "+"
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
        return isOld and 1 or 0
    end

    local ttl, renewed = tonumber(args[4]), args[5] == "renewed"

    local function endAt(ends)
        redis.call("HSET", counts, "ends", ends, "ttl", ttl)
        for _, key in ipairs({ counts, endings }) do
            redis.call("PEXPIRE", key, math.max(math.ceil((ends - now) / 1000), 0) + 1000)
        end
    end

    -- retime follows a change of window= or idle=. What has no time of its own counts as used now.
    local function retime()
        local ends = number("ends")
        local before = ends and (number("ttl") or math.max(ends - now, ttl)) or 0
        if before == ttl or not number("n") then
            return
        end
        expire(-1)
        if not number("n") then
            return
        elseif ttl == 0 then
            redis.call("PERSIST", counts)
            redis.call("UNLINK", endings)
            redis.call("HDEL", counts, "ends", "ttl")
            return
        end
        for _, field in ipairs(renewed and redis.call("HKEYS", counts) or {}) do
            if field:sub(1, 1) == "v" then
                local own = redis.call("ZSCORE", endings, field:sub(2))
                redis.call("ZADD", endings, (own and own - before or now) + ttl, field:sub(2))
            end
        end
        endAt((ends and ends - before or now) + ttl)
        expire(-1)
    end

    local function renew(isMember)
        if ttl > 0 and renewed and isMember then
            redis.call("ZADD", endings, now + ttl, value)
        end
        if ttl > 0 and (renewed or not number("ends")) then
            endAt(now + ttl)
        end
    end

    expire(100)
    retime()
    if action == "visit" then
        return 0
    end
    local serial, requests = getMember()

    -- The arguments go on with the move, the count, and the id and cost of each open claim.
    if action == "import" then
        local count, open = tonumber(args[7]), (#args - 7) / 2
        if serial then
            setMember(serial, -1)
            return 0
        elseif value ~= "" then
            redis.call("HINCRBY", counts, "n", 1)
            serial = nextSerial()
            setMember(serial, count == open and open or -1)
        elseif redis.call("HEXISTS", counts, "i" .. args[6]) == 1 then
            return 0
        else
            redis.call("HINCRBY", counts, "n", args[7])
            redis.call("HSET", counts, "i" .. args[6], "")
        end
        for i = 8, #args, 2 do
            redis.call("HSET", counts, "r" .. args[i], string.format("+%.0f", serial or args[i + 1]))
        end
        renew(serial)
        return 0
    end

    local cost, max, knownJoins, maxListed = tonumber(args[6]), tonumber(args[7]), args[8], tonumber(args[9])
    local used = number("n") or 0

    if not serial and cost > max - used then
        local ends = number("ends") or now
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
        local wait = cost <= max and soonest - now or 0
        return { 0, wait, max - used, ends - now, joins, "", listed and table.concat(listed) }
    end

    -- Redis undoes nothing when a script fails. So the count rises before the claim that could lower it is written.
    if not serial then
        used = redis.call("HINCRBY", counts, "n", args[6])
        if value ~= "" then
            serial, requests = nextSerial(), 0
        end
    end
    local mark = ""
    if requests ~= -1 then
        mark = string.format("%.0f", serial or cost)
        if serial then
            setMember(serial, requests + 1)
        end
        if claim ~= "" then
            redis.call("HSET", counts, "r" .. claim, "+" .. mark)
        end
    end
    renew(serial)
    return { cost, 0, max - used, (number("ends") or now) - now, mark, "" }
end
