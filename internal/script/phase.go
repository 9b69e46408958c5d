package script

import (
	"math/bits"

	lua "github.com/yuin/gopher-lua"
)

// Phase is where a script runs. As a set, it is where a function may be called.
type Phase uint16

// The phases.
const (
	Init Phase = 1 << iota
	InitWorker
	Set
	Rewrite
	Access
	Content
	Balancer
	HeaderFilter
	BodyFilter
	Log
	Timer
	ServerRewrite
	SSLCertificate
	ExitWorker

	requestPhases   = ServerRewrite | Rewrite | Access | Content
	yieldablePhases = requestPhases | Timer | SSLCertificate
)

var phaseNames = []string{
	"init", "init_worker", "set", "rewrite", "access", "content", "balancer", "header_filter", "body_filter",
	"log", "timer", "server_rewrite", "ssl_certificate", "exit_worker",
}

// String is the start of the names of its directives.
func (p Phase) String() string { return phaseNames[bits.TrailingZeros16(uint16(p))] }

// luaName is the value of ngx.get_phase().
func (p Phase) luaName() lua.LString {
	if p == SSLCertificate {
		return "ssl_cert"
	}
	return lua.LString(p.String())
}

// mustBe raises OpenResty's error unless p is one of allowed.
func (p Phase) mustBe(l *lua.LState, allowed Phase) {
	if p&allowed == 0 {
		l.RaiseError("%s", p.disabledMessage())
	}
}

func (p Phase) disabledMessage() string {
	if p == Timer {
		return "API disabled in the context of ngx.timer"
	}
	return "API disabled in the context of " + p.String() + "_by_lua*"
}

const disabledHere = "API disabled in the current context"
