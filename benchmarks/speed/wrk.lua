-- Sends the requests of the file that its argument names in turn. A zero byte ends each.
local requests, at = {}, 0

function init(args)
    for request in assert(io.open(args[1], "rb")):read("*a"):gmatch("%Z+") do
        requests[#requests + 1] = request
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
