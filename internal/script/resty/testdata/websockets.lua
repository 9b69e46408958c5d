local support, client = require "support", require "resty.websocket.client"
local show = support.show

local function connect(options)
    local socket = client:new(options)
    local _, err, header = socket:connect("ws://127.0.0.1:" .. ngx.var.server_port .. "/ws",
        {protocols = {"a", "b"}, origin = "shop", headers = {"X-Cart: 3"}, key = "dGhlIHNhbXBsZSBub25jZQ=="})
    assert(header, err)
    return socket, header:lower(), socket:recv_frame()
end

local socket, header, greeting = connect({max_payload_len = 80000})
show(header:match("^%S+ %d+"), header:match("accept: (%S+)"), header:match("protocol: (%S+)"),
    header:match("connection: (%S+)"), header:match("upgrade: (%S+)"), header:find("transfer"), greeting)
for _, length in ipairs({0, 1, 125, 126, 65535, 65536}) do
    local payload = ("abcdefg"):rep(10000):sub(1, length)
    local sent = socket:send_binary(payload)
    local data, kind = socket:recv_frame()
    show(sent, data == payload, kind)
end
show(socket:send_frame(false, 1, "first"), socket:recv_frame())
show(socket:send_frame(true, 0, "last"), socket:recv_frame())
show(socket:send_ping(5), socket:recv_frame())
socket:set_timeout(20)
show(socket:recv_frame())
socket:set_timeout(5000)
show(socket:send_close("x"))
show(socket:send_close(1000, "bye"), socket:recv_frame())
show(socket:send_text("late"))
show(socket:close())

for _, frame in ipairs({"8100", "c180", "8380", "8b80", "0980", "89fe0100", "82ff0000000100000000", "82ff0000000000100000",
    "88810000000001"}) do
    socket = connect()
    socket.sock:send(support.bytes(frame))
    show(socket:recv_frame())
end
socket = connect({max_send_len = 3})
show(socket:send_text("four"))
show(socket:send_text("one"))
show(client:new():connect("http://127.0.0.1/"))
show(client:new():connect("ws://127.0.0.1/", {headers = "x"}))
show(require("resty.websocket.server"):new())
