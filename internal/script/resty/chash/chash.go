// Package chash is resty.chash, the consistent hash of lua-resty-balancer. A key goes to the same node as there.
package chash

import (
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"math"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/script/ngxutil"
	"github.com/edge/edge/internal/script/resty/class"
)

const (
	pointsPerWeight = 160
	maxTotalWeight  = 20_000 // sorting the points cannot be interrupted
)

type node struct {
	id     lua.LValue
	name   string
	weight int
}

// point is a place on the circle of hashes. It takes the keys between the point before and itself.
type point struct{ hash, node uint32 }

// ring is made from the object's field nodes, which maps each node to its weight.
type ring struct {
	vm      *luavm.VM
	weights *lua.LTable
	total   int
	stale   bool // so that many changes cost one sort
	nodes   []node
	points  []point
}

// Open makes the module.
func Open(h bind.Host, l *lua.LState) lua.LValue {
	module := bind.Table(l, class.Methods(map[string]func(*ring, *lua.LState) int{
		"find": (*ring).find, "next": (*ring).next,
		"set":    func(r *ring, l *lua.LState) int { return r.set(l, checkWeight(l, l.Get(3), 0)) },
		"incr":   func(r *ring, l *lua.LState) int { return r.set(l, r.weight(l)+checkWeight(l, l.Get(3), 1)) },
		"decr":   func(r *ring, l *lua.LState) int { return r.set(l, r.weight(l)-checkWeight(l, l.Get(3), 1)) },
		"delete": func(r *ring, l *lua.LState) int { return r.set(l, 0) },
		"reinit": func(r *ring, l *lua.LState) int {
			r.fill(l, l.CheckTable(1))
			return 0
		},
	}))
	metatable := class.Metatable(module)
	return luavm.SetFuncs(l, module, bind.Functions{"new": func(l *lua.LState) int {
		r := &ring{vm: h.VM()}
		object := ngxutil.NewObject(r, metatable)
		r.fill(l, object)
		return bind.Push(l, object)
	}})
}

func checkWeight(l *lua.LState, value lua.LValue, defaultWeight int) int {
	if value == lua.LNil {
		return defaultWeight
	}
	weight, ok := luavm.ToNumber(value)
	if !ok || weight < 0 || weight != math.Trunc(weight) {
		luavm.Raise(l, "a weight must be a whole number, and not negative")
	}
	return class.Int(weight)
}

func checkTotal(l *lua.LState, total int) {
	if total > maxTotalWeight {
		luavm.Raise(l, "the weights add up to more than %d", maxTotalWeight)
	}
}

// fill takes the nodes from argument 2.
func (r *ring) fill(l *lua.LState, object *lua.LTable) {
	filled := ring{vm: r.vm, weights: luavm.NewTable(0, 0)}
	for id, weight := range luavm.All(l.CheckTable(2)) {
		luavm.Put(filled.weights, id, weight)
	}
	filled.build(l)
	*r = filled
	luavm.SetField(object, "nodes", r.weights)
}

func (r *ring) build(l *lua.LState) {
	var nodes []node
	total := 0
	for id, value := range luavm.All(r.weights) {
		weight := checkWeight(l, value, 0)
		total += weight
		checkTotal(l, total)
		nodes = append(nodes, node{id, ngxutil.ToString(l, id), weight})
	}
	// Where two points are equal, every worker must prefer the same node.
	slices.SortFunc(nodes, func(a, b node) int { return strings.Compare(a.name, b.name) })
	r.vm.Reserve(l, total*pointsPerWeight*binary.Size(point{}))
	points := make([]point, 0, total*pointsPerWeight)
	for i, n := range nodes {
		r.vm.Check(l)
		start := crc32.ChecksumIEEE([]byte(n.name))
		var previous [4]byte
		for range n.weight * pointsPerWeight {
			hash := crc32.Update(start, crc32.IEEETable, previous[:])
			points = append(points, point{hash, uint32(i)})
			binary.LittleEndian.PutUint32(previous[:], hash)
		}
	}
	slices.SortFunc(points, func(a, b point) int {
		return cmp.Or(cmp.Compare(a.hash, b.hash), cmp.Compare(a.node, b.node))
	})
	*r = ring{vm: r.vm, weights: r.weights, total: total, nodes: nodes, points: points}
}

// weight is that of the node in argument 2.
func (r *ring) weight(l *lua.LState) int { return checkWeight(l, luavm.RawGet(r.weights, l.Get(2)), 0) }

func (r *ring) set(l *lua.LState, weight int) int {
	change := max(weight, 0) - r.weight(l)
	checkTotal(l, r.total+change)
	value := lua.LNil
	if weight > 0 {
		value = lua.LNumber(weight)
	}
	luavm.RawSet(l, r.weights, l.Get(2), value)
	r.total += change
	r.stale = r.stale || change != 0
	return bind.Push(l, lua.LTrue)
}

func (r *ring) currentPoints(l *lua.LState) []point {
	if r.stale {
		r.build(l)
	}
	return r.points
}

func (r *ring) find(l *lua.LState) int {
	hash := crc32.ChecksumIEEE([]byte(ngxutil.ToString(l, l.Get(2))))
	index, _ := slices.BinarySearchFunc(r.currentPoints(l), hash, func(p point, hash uint32) int {
		return cmp.Compare(p.hash, hash)
	})
	return r.pushPoint(l, index)
}

func (r *ring) next(l *lua.LState) int { return r.pushPoint(l, class.Int(bind.CheckNumber(l, 2))+1) }

// pushPoint returns the node of a point and its index, or nil if there are no nodes.
func (r *ring) pushPoint(l *lua.LState, index int) int {
	points := r.currentPoints(l)
	if len(points) == 0 {
		return bind.Push(l, lua.LNil)
	}
	index = (index%len(points) + len(points)) % len(points)
	return bind.Push(l, r.nodes[points[index].node].id, lua.LNumber(index))
}
