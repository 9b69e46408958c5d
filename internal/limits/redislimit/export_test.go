package redislimit

// The scripts read the time from the key "clock". Redis expires keys on real time, so they are kept from asking for
// that.
func init() {
	clockSource = `local now = tonumber(redis.call("GET", "clock"))
		local real = redis
		local redis = { pcall = real.pcall, call = function(command, key, value, ...)
			if command == "PEXPIRE" then return 1 end
			if command == "SET" then return real.call(command, key, value) end
			if value == nil then return real.call(command, key) end
			return real.call(command, key, value, ...)
		end } `
}
