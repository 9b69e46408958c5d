package script

import (
	"os"
	"sync/atomic"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
)

// Scripts seed random numbers and elect leaders by a worker's pid, so each worker has its own, and a new one after a
// reload. None is a process's: a script that kills its worker must stop neither the whole server nor a stranger.
const (
	firstWorkerPID = 1 << 22 // no system gives a process this id, or a higher one
	workerPIDs     = 1 << 30 // so that kill cannot take one for a negative number, or cut it down to a real one
	pidsPerProcess = 256     // keeps the workers of two processes apart, as during an upgrade
)

var workersMade atomic.Int64

// reservePIDs returns the first of count pids in a row.
func reservePIDs(count int, simulated bool) int {
	if simulated {
		return firstWorkerPID // so that each run gives the same result
	}
	earlier := workersMade.Add(int64(count)) - int64(count)
	return firstWorkerPID + int((int64(os.Getpid())*pidsPerProcess+earlier)%workerPIDs)
}

func (w *worker) pid() lua.LNumber {
	if w.thread.script.phase == Init { // which OpenResty runs in the master
		return lua.LNumber(os.Getpid())
	}
	return lua.LNumber(w.engine.firstPID + w.id)
}

// workerFunctions is ngx.worker.
func (w *worker) workerFunctions() bind.Functions {
	count := modapi.ConfigOf(w.engine.config).Workers()
	return bind.Functions{
		"id":      constant(lua.LNumber(w.id)),
		"count":   constant(lua.LNumber(count)),
		"pid":     func(l *lua.LState) int { return bind.Push(l, w.pid()) },
		"exiting": func(l *lua.LState) int { return bind.Push(l, lua.LBool(w.engine.exiting.Load())) },
		"pids": func(l *lua.LState) int {
			pids := luavm.NewTable(count, 0)
			for id := range count {
				luavm.Append(pids, lua.LNumber(w.engine.firstPID+id))
			}
			return bind.Push(l, pids)
		},
	}
}
