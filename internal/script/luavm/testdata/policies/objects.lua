local Bucket = {}
Bucket.__index = Bucket
function Bucket.new(size) return setmetatable({size = size, used = 0}, Bucket) end
function Bucket:left() return math.max(self.size - self.used, 0) end
function Bucket:take(n)
    if self:left() < n then return false end
    self.used = self.used + n
    return true
end
return function()
    local bucket, taken = Bucket.new(40), 0
    while bucket:take(2) do taken = taken + 1 end
    return taken
end
