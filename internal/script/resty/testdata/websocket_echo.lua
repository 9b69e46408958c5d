-- The server that websockets.lua calls. It sends back what it gets.
return function()
    local socket, err = require("resty.websocket.server"):new({timeout = 5000, max_payload_len = 80000})
    if not socket then return ngx.print(err) end
    socket:send_text(ngx.var.http_origin .. " " .. ngx.var.http_x_cart)
    while true do
        local data, kind, detail = socket:recv_frame()
        if not data then
            socket.fatal = nil
            return socket:send_close(1002, detail)
        elseif kind == "close" then
            return socket:send_close(detail, data)
        end
        socket:send_frame(not detail, ({continuation = 0, text = 1, binary = 2, ping = 10})[kind], data)
    end
end
