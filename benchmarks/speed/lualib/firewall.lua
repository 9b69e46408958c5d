-- A firewall as people write one: lists of caseless patterns, each tried in turn on each part of the request.
local firewall = {}

local common = {
    [[\.\./|\.\.\\]],
    [[\bunion\b.+\bselect\b]],
    [[select.+(from|limit)]],
    [[(sleep|benchmark)\s*\(\s*\d+]],
    [[<(script|iframe|object|embed|svg)\b]],
    [[\bon(error|load|click|mouseover)\s*=]],
    [[(eval|exec|system|passthru|base64_decode)\s*\(]],
    [[/etc/(passwd|shadow)|\.(git|svn|env|bak)\b]],
    [[sqlmap|nikto|nmap|masscan|dirbuster|acunetix]],
}

local for_forms = {
    [[\$\{]],
    [[\bfrom\W+information_schema\W]],
    [[(current_)?(user|database|schema)\s*\(\s*\)]],
    [[into\s+(dump|out)file]],
    [[group\s+by.+\(]],
    [[having\s+\w+\s*[=<>] ]],
    [[(gopher|php|glob|file|phar|ldap|dict|data):/]],
    [[java\.lang]],
    [[\$_(get|post|cookie|files|session|server)\[]],
    [[\w+\s*=\s*['"]?\s*javascript:]],
}

local function check(rules, text)
    for _, rule in ipairs(rules) do
        if text and ngx.re.find(text, rule, "isjo") then
            return ngx.exit(403)
        end
    end
end

function firewall.check_head()
    check(common, ngx.var.uri)
    check(common, ngx.unescape_uri(ngx.var.args))
    check(common, ngx.var.http_user_agent)
    check(common, ngx.var.http_cookie)
end

function firewall.check_form()
    ngx.req.read_body()
    for _, value in pairs(ngx.req.get_post_args()) do
        check(common, value)
        check(for_forms, value)
    end
end

return firewall
