local support, ipmatcher = require "support", require "resty.ipmatcher"
local show = support.show

local listed = ipmatcher.new({"127.0.0.1", "192.168.1.7/16", "::1", "fe80::/10", "2001:db8:0:1::/64", "1.1.1.1/"})
local valued = ipmatcher.new_with_value({["192.168.0.0/16"] = "wide", ["192.168.3.0/24"] = "narrow",
    ["192.168.3.3"] = "one", ["2001:db8::/32"] = 32, ["2001:db8:0:1::/64"] = 64})
local all = ipmatcher.new_with_value({["0.0.0.0/0"] = "all", ["192.168.0.0/16"] = "wide", ["127.0.0.1"] = "one"})
for address in ([[127.0.0.1 127.0.0.2 192.168.255.255 192.169.0.0 192.168.3.3 192.168.3.4 1.1.1.1 ::1 [::1] 0::1
    febf::1 fec0::1 2001:db8:0:1::9 2001:DB8:0:2::9 ::ffff:127.0.0.1 fe80::1%eth0 127.1 127.0.0.01 [1.1.1.1] [ x
    127.0.0.1/32 256.0.0.1]]):gmatch("%S+") do
    show(address, valued:match(address), all:match(address), listed:match(address))
end
show(listed:match(nil))
show(listed:match_bin("\127\0\0\1"), listed:match_bin(("\0"):rep(15) .. "\1"), listed:match_bin("abc"))
show(ipmatcher.new({"10.0.0.0/8", "shop/8"}))
show(ipmatcher.parse_ipv4("255.0.0.1"), ipmatcher.parse_ipv4("::1"), ipmatcher.parse_ipv6("1.1.1.1"))
show(unpack(ipmatcher.parse_ipv6("[ffff:1::2]")))
show(ipmatcher.split_ip("10.0.0.0/8"))
