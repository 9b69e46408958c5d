-- A zone in Redis. Every key starts with KEYS[1], whose braces keep them in one slot of a Cluster.
--
--   line:KEY      stream  one entry a waiting request; its ID is the turn, and its field the ticket
--   card:TICKET   hash    state, key, turn, enqueued, identity, fingerprint, window, receipt, request, note,
--                         taken, sent
--   identity:HEX  string  the ticket
--   direct:HEX    string  the record of an order of that identity that went directly
--   keys          zset    the keys that have a line, in order of name
--   turns         hash    key → the last turn of its line
--   waiting       zset    tickets, by the time of their arrival
--   parked        zset    the same
--   debts         hash    ticket → "1" if sold or else "0", and the receipt
--   leader        string  who delivers
--
-- Those names are stored, and so stay. In the Go code a card is a request's metadata, a turn its sequence number,
-- and a debt a settlement.
--
-- The channel "news" gets a ticket that has moved, or "" for new work.
local zone = KEYS[1]
local call = redis.call
local keys, waiting, parked, settlements = zone .. "keys", zone .. "waiting", zone .. "parked", zone .. "debts"
local leader, news = zone .. "leader", zone .. "news"

-- A command whose answer would have a larger value changes nothing, and returns that value's size.
local largest = tonumber(ARGV[2])

-- Redis keeps what a script wrote before an error, and an ACL may deny channels. Listeners also poll.
---@param message string
local function publish(message) redis.pcall("PUBLISH", news, message) end

---@param ticket string
---@return string
local function card(ticket) return zone .. "card:" .. ticket end

---@param key string
---@return string
local function line(key) return zone .. "line:" .. key end

---@param entry table? of a stream
---@return integer turn 0 if there is none
local function turn_of(entry) return entry and tonumber(string.match(entry[1], "%d+")) or 0 end

---@param key string
---@param turn integer|string
---@return integer
local function position(key, turn)
  local head = turn_of(call("XRANGE", line(key), "-", "+", "COUNT", 1)[1])
  return math.min(turn - head + 1, call("XLEN", line(key)))
end

-- A stream refuses a turn that it has had before, so the last one is counted apart from it.
---@param ticket string
---@param key string
---@param enqueued string
---@return integer position
local function join(ticket, key, enqueued)
  local turn = call("HINCRBY", zone .. "turns", key, 1)
  call("XADD", line(key), turn .. "-0", "ticket", ticket)
  call("HSET", card(ticket), "state", "queued", "key", key, "turn", turn, "enqueued", enqueued)
  call("ZADD", keys, 0, key)
  call("ZADD", waiting, enqueued, ticket)
  return call("XLEN", line(key))
end

---@param key string
local function close_if_empty(key)
  if call("XLEN", line(key)) == 0 then
    call("DEL", line(key))
    call("ZREM", keys, key)
    call("HDEL", zone .. "turns", key)
  end
end

---@param ticket string
---@param key string
---@param turn integer|string
local function leave(ticket, key, turn)
  call("XDEL", line(key), turn .. "-0")
  call("ZREM", waiting, ticket)
  close_if_empty(key)
end

---@type table<string, fun(...: string): any>
local commands = {}

---@param identity string
---@return string ticket "" if it has none
---@return string fingerprint
local function identify(identity)
  local ticket = identity ~= "" and call("GET", zone .. "identity:" .. identity)
  if not ticket then return "", "" end
  return ticket, call("HGET", card(ticket), "fingerprint") or ""
end

-- A second put of one ticket changes nothing, so one whose answer was lost can be repeated.
function commands.put(ticket, key, identity, fingerprint, window, request, receipt, enqueued, per_key, in_all, parallel)
  local own = call("HMGET", card(ticket), "state", "turn")
  if own[1] then return { ticket, own[1] == "queued" and position(key, own[2]) or 1 } end
  local earlier, its_fingerprint = identify(identity)
  if earlier ~= "" then return { earlier, 0, its_fingerprint } end
  local in_zone = call("ZCARD", waiting) + call("ZCARD", parked)
  if call("XLEN", line(key)) >= tonumber(per_key) or in_zone >= tonumber(in_all) then return { "", 0 } end
  call("HSET", card(ticket), "identity", identity, "fingerprint", fingerprint, "window", window)
  call("HSET", card(ticket), "receipt", receipt, "request", request)
  local at = join(ticket, key, enqueued)
  if identity ~= "" then
    call("SET", zone .. "identity:" .. identity, ticket)
    call("DEL", zone .. "direct:" .. identity)
  end
  if at <= tonumber(parallel) then publish("") end
  return { ticket, at }
end

function commands.find(identity)
  local size = call("STRLEN", zone .. "direct:" .. identity)
  if size > largest then return size end
  local ticket, fingerprint = identify(identity)
  return { ticket, fingerprint, call("GET", zone .. "direct:" .. identity) or "" }
end

function commands.swap_direct(identity, from, to, keep)
  local key = zone .. "direct:" .. identity
  local old = call("GET", key) or ""
  if from == "" and (old ~= "" or identify(identity) ~= "") or string.sub(old, 1, #from) ~= from then return { 0 } end
  if to == "" then call("DEL", key) else call("SET", key, to, "PX", keep) end
  return { 1 }
end

function commands.status(ticket)
  local size = call("HSTRLEN", card(ticket), "note")
  if size > largest then return size end
  local state, key, turn, note = unpack(call("HMGET", card(ticket), "state", "key", "turn", "note"))
  local at = state == "queued" and position(key, turn) or 0
  return { state or "", at, state == "done" and note or "", call("HGET", settlements, ticket) or "" }
end

-- A card that was evicted, deleted or overwritten must not block its line. It gets back what the line knows, and is
-- parked if its request is gone.
---@param ticket string
---@param key string
---@param turn integer
local function restore_card(ticket, key, turn)
  local found = redis.pcall("HMGET", card(ticket), "state", "key", "turn", "enqueued")
  if found[1] == "queued" and found[2] == key and tonumber(found[3]) == turn and tonumber(found[4]) then return end
  local enqueued = call("ZSCORE", waiting, ticket) or 0
  -- Either is a write that a full server takes, after which it takes them all.
  if found.err then call("DEL", card(ticket)) else call("PERSIST", card(ticket)) end
  call("HSET", card(ticket), "state", "queued", "key", key, "turn", turn, "enqueued", enqueued)
end

-- Each line is its key, and then its tickets run together.
function commands.heads(from, n, depth)
  local found = {}
  for _, key in ipairs(call("ZRANGEBYLEX", keys, "[" .. from, "+", "LIMIT", 0, n)) do
    local tickets = {}
    for i, entry in ipairs(call("XRANGE", line(key), "-", "+", "COUNT", depth)) do
      local ticket = entry[2][2]
      restore_card(ticket, key, turn_of(entry))
      tickets[i] = ticket
    end
    if #tickets == 0 then close_if_empty(key) end
    found[#found + 1] = key
    found[#found + 1] = table.concat(tickets)
  end
  return found
end

function commands.take(ticket, who)
  if call("GET", leader) ~= who then return redis.error_reply("DEPOSED another node leads") end
  local size = call("HSTRLEN", card(ticket), "request")
  if size > largest then return size end
  local state, request, receipt, sent = unpack(call("HMGET", card(ticket), "state", "request", "receipt", "sent"))
  if state ~= "queued" then return { 0 } end
  call("HSET", card(ticket), "taken", who)
  if receipt ~= "" then call("HSET", card(ticket), "sent", 1) end
  return { 1, request or "", sent and 1 or 0 }
end

function commands.release(ticket, who, unsent)
  if call("HGET", card(ticket), "taken") ~= who then return {} end
  call("HDEL", card(ticket), "taken")
  if unsent == "true" then call("HDEL", card(ticket), "sent") end
  return {}
end

-- A dead letter whose card is lost can still be dropped.
---@param ticket string
local function restore_dead_letter(ticket)
  local enqueued = call("ZSCORE", parked, ticket)
  if not enqueued then return end
  local found = redis.pcall("HMGET", card(ticket), "state", "key")
  if found.err then call("DEL", card(ticket)) else call("PERSIST", card(ticket)) end
  call("HSET", card(ticket), "state", "parked", "key", found[2] or "", "enqueued", enqueued)
end

---@param ticket string
---@param to string
---@param note string
---@param sold string
---@param keep string milliseconds
---@return boolean
local function move(ticket, to, note, sold, keep)
  restore_dead_letter(ticket)
  local state, key, turn, enqueued, identity, receipt, taken =
    unpack(call("HMGET", card(ticket), "state", "key", "turn", "enqueued", "identity", "receipt", "taken"))
  if state ~= "queued" and state ~= "parked" or state == to then return false end
  if to == "dropped" and state == "queued" and taken and taken == call("GET", leader) then return false end -- it is in delivery
  call("ZREM", parked, ticket) -- before any write that a full server refuses, so that it takes them all
  if state == "queued" then leave(ticket, key, turn) end
  call("HSET", card(ticket), "state", to, "note", note)
  if to == "queued" then
    call("HDEL", card(ticket), "taken")
    join(ticket, key, enqueued)
  elseif to == "parked" then
    call("ZADD", parked, enqueued, ticket)
  else
    if receipt and receipt ~= "" then call("HSET", settlements, ticket, sold .. receipt) end
    call("HDEL", card(ticket), "request", "receipt")
    call("PEXPIRE", card(ticket), keep)
    local window = tonumber(call("HGET", card(ticket), "window")) or 0
    if identity and identity ~= "" then
      call("PEXPIRE", zone .. "identity:" .. identity, window > 0 and math.min(window, keep) or keep)
    end
    publish(ticket)
  end
  return true
end

function commands.move(to, note, sold, keep, ...)
  local moved = 0
  for _, ticket in ipairs({ ... }) do
    if move(ticket, to, note, sold, keep) then moved = moved + 1 end
  end
  if moved > 0 and (to == "queued" or to == "dropped") then publish("") end
  return { moved }
end

function commands.parked(skip, n)
  local found = {}
  for _, ticket in ipairs(call("ZRANGE", parked, skip, skip + n - 1)) do
    local fields = redis.pcall("HMGET", card(ticket), "key", "enqueued", "note")
    for _, value in ipairs({ ticket, fields[1] or "", fields[2] or 0, fields[3] or "" }) do
      found[#found + 1] = value
    end
  end
  return found
end

function commands.settlements(n) return call("HRANDFIELD", settlements, n, "WITHVALUES") end

function commands.delete_settlements(...) return { call("HDEL", settlements, ...) } end

function commands.summary()
  local oldest = call("ZRANGE", waiting, 0, 0, "WITHSCORES")[2] or 0
  return { call("ZCARD", waiting), call("ZCARD", keys), call("ZCARD", parked), oldest }
end

function commands.info() return { call("INFO", "persistence") .. call("INFO", "memory") } end

function commands.lead(who, lease)
  if (call("GET", leader) or who) ~= who then return { 0 } end
  call("SET", leader, who, "PX", lease)
  return { 1 }
end

function commands.resign(who)
  if call("GET", leader) == who then call("DEL", leader) end
  return {}
end

return commands[ARGV[1]](unpack(ARGV, 3))
