-- The part of resty.core.base that needs no ffi.
local base = {
    version = "0.1.25",
    new_tab = require "table.new",
    clear_tab = require "table.clear",
    FFI_OK = 0, FFI_ERROR = -1, FFI_AGAIN = -2, FFI_BUSY = -3, FFI_DONE = -4, FFI_DECLINED = -5,
    FFI_ABORT = -6, FFI_NO_REQ_CTX = -100, FFI_BAD_CONTEXT = -101,
}

function base.allows_subsystem(...)
    for _, name in ipairs({...}) do
        if name == "http" then return end
    end
    error("unsupported subsystem: http", 2)
end

-- Libraries call it to learn whether ngx.ctx and ngx.var may be used. The value itself is opaque.
function base.get_request()
    if ngx.get_phase() ~= "init" then return ngx.null end
end

return base
