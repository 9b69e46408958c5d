package linear

import (
	"sync"
	"sync/atomic"
	"weak"
)

// dfaOverhead is roughly the bytes that a DFA takes without any state.
const dfaOverhead = 1024

// limits bounds memory, since clients choose the subjects. Only tests change it.
var limits = struct {
	oneDFA, allDFAs int // bytes
	visited         int // words of a backtracker's bitmap
	jobs            int // entries of its stack
}{oneDFA: 8 << 20, allDFAs: 64 << 20, visited: 128 << 10, jobs: 32 << 10}

// cache accounts for the DFAs of all programs. Those that were collected count until it next starts afresh.
var cache struct {
	sync.Mutex
	owners []weak.Pointer[Program]
	size   int
}

// cached is a program's place in the cache.
type cached struct {
	dfa    atomic.Pointer[dfa]
	listed bool // in cache.owners, and under its lock
}

func (p *Program) currentDFA() *dfa {
	if d := p.dfa.Load(); d != nil {
		return d
	}
	fresh := newDFA(p)
	cache.Lock()
	defer cache.Unlock()
	if d := p.dfa.Load(); d != nil {
		return d
	}
	if !p.listed {
		p.listed = true
		cache.owners = append(cache.owners, weak.Make(p))
	}
	fresh.size = dfaOverhead
	cache.size += dfaOverhead
	p.dfa.Store(fresh)
	return fresh
}

// reserve lets d grow, or else drops it, so that the next search starts a new one. The searches that are using it
// finish without a DFA, and so none fills more than one.
func (p *Program) reserve(d *dfa, bytes int) bool {
	cache.Lock()
	defer cache.Unlock()
	switch {
	case p.dfa.Load() != d:
		return false
	case d.size+bytes > limits.oneDFA:
		cache.size -= d.size
		p.dfa.Store(nil)
		return false
	case cache.size+bytes > limits.allDFAs:
		dropAll()
		return false
	}
	d.size += bytes
	cache.size += bytes
	return true
}

func dropAll() {
	for _, owner := range cache.owners {
		if p := owner.Value(); p != nil {
			p.dfa.Store(nil)
			p.listed = false
		}
	}
	cache.owners = nil
	cache.size = 0
}
