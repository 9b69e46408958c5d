-- With an argument, cycles through that many values of the query's last argument.
local requests, at = {}, 0

function init(args)
    local keys = tonumber(args[1])
    if keys == 0 then
        requests[1] = wrk.format()
    end
    for key = 1, keys do
        requests[key] = wrk.format(nil, wrk.path .. key)
    end
end

function request()
    at = at % #requests + 1
    return requests[at]
end

function done(summary, latency)
    local errors = summary.errors
    io.write(string.format('{"requests":%d,"microseconds":%d,"p99":%d,"refused":%d,"failed":%d}\n',
        summary.requests, summary.duration, latency:percentile(99), errors.status,
        errors.connect + errors.read + errors.write + errors.timeout))
end
