local show, lfs = require("support").show, require "lfs"

local root = os.tmpname()
os.remove(root)
show(lfs.mkdir(root), lfs.mkdir(root))
local file = assert(io.open(root .. "/a", "w"))
file:write("12345")
file:close()
show(lfs.touch(root .. "/a", 1000, 2000), lfs.touch(root .. "/none"))
local a = lfs.attributes(root .. "/a")
show(a.mode, a.size, a.access, a.modification, a.nlink, a.permissions:sub(1, 3), lfs.symlinkattributes(root, "mode"))
show(lfs.attributes(root, a) == a, a.mode, pcall(lfs.attributes, root, "colour"))
show(lfs.attributes("/no/such/file"))

local names = {}
for name in lfs.dir(root) do names[#names + 1] = name end
table.sort(names)
show(unpack(names))
local _, directory = lfs.dir(root)
show(type(directory:next()), directory:close())
show((pcall(directory.next, directory)), pcall(lfs.dir, "/no/such/file"))
show(lfs.rmdir(root))
show(os.remove(root .. "/a"), lfs.rmdir(root), lfs.currentdir():sub(1, 1))
