-- As much of Redis as the policies use. It runs their scripts, and lets nothing expire.

---@param data table<string, any> its keys, which the test can read and change
---@return fun(command: string, ...: string): any
return function(data)
    local commands = {}
    local function call(name, ...) return commands[name](...) end

    function commands.GET(key) return data[key] or false end
    function commands.HGET(key, field) return data[key] and data[key][field] or false end

    function commands.SET(key, value)
        data[key] = value
        return true
    end

    function commands.HSET(key, field, value)
        data[key] = data[key] or {}
        data[key][field] = tostring(value)
        return 1
    end

    for name, step in pairs { INCR = 1, DECR = -1 } do
        commands[name] = function(key)
            data[key] = tostring((data[key] or 0) + step)
            return tonumber(data[key])
        end
    end

    function commands.EVAL(script, keys, ...)
        local words = { ... }
        local globals = { redis = { call = call }, KEYS = words, ARGV = { unpack(words, keys + 1) }, tonumber = tonumber }
        return setfenv(assert(loadstring(script)), globals)()
    end

    return call
end
