package luavm

import (
	"cmp"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	lua "github.com/yuin/gopher-lua"
)

// MaxString is the length of the longest string that a script may make.
const MaxString = 256 << 20

// maxHeapGrowth is while a script runs without waiting, and at most a third of the garbage collector's limit.
// Only a test changes it.
var maxHeapGrowth uint64 = 1 << 30

const (
	heapCheckBytes = 8 << 20               // bytes of strings
	heapCheckDelay = 50 * time.Millisecond // and then at every tick
	maxScratch     = 64 << 10
)

// memoryMeter notices a script whose memory grows, sooner than lua_timeout would: running out of memory is fatal in Go.
type memoryMeter struct {
	allocated int // bytes, since the heap was last measured
	worked    time.Duration
	baseline  uint64 // the heap's size at the first measurement
}

func heapSize() uint64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// MaxGrowth is the bytes that a script may take while it runs without waiting.
func MaxGrowth() int64 { return min(int64(maxHeapGrowth), debug.SetMemoryLimit(-1)/3) }

// TooLong reports whether a string of that size is more than a script may make. One that grows in a buffer is in
// memory twice.
func TooLong(size int) bool {
	return size > heapCheckBytes && int64(size) > min(MaxString, MaxGrowth()/2)
}

// Reserve raises an error unless the script may have size more bytes in one piece. A Go function calls it before it
// copies what a script has given it, since one string can be given many times over.
func (vm *VM) Reserve(l *lua.LState, size int) {
	m := &vm.task.memory
	m.allocated += min(size, MaxString)
	if m.allocated >= heapCheckBytes {
		vm.checkReserved(l, size)
	}
}

func (vm *VM) checkReserved(l *lua.LState, size int) {
	vm.checkStringSize(l, size)
	vm.task.memory.checkHeap(l, uint64(size))
}

func (m *memoryMeter) checkHeap(l *lua.LState, wanted uint64) {
	m.allocated = 0
	size := heapSize()
	maxGrowth := uint64(MaxGrowth())
	m.baseline = cmp.Or(m.baseline, size)
	if size+wanted <= m.baseline+maxGrowth {
		return
	}
	runtime.GC()
	if heapSize()+wanted > m.baseline+maxGrowth*3/4 {
		fail(l, "not enough memory")
	}
}

// checkStringSize is for a string that grows piece by piece.
func (vm *VM) checkStringSize(l *lua.LState, size int) {
	vm.Check(l)
	if TooLong(size) {
		fail(l, "not enough memory")
	}
}

// takeBuffer returns an empty buffer, which bufferToString takes back.
func (vm *VM) takeBuffer() (buffer []byte) {
	buffer = vm.scratch[:0]
	vm.scratch = nil
	return buffer
}

func (vm *VM) bufferToString(l *lua.LState, buffer []byte) lua.LValue {
	vm.Reserve(l, len(buffer))
	if cap(buffer) <= maxScratch {
		vm.scratch = buffer
	}
	return NewString(buffer)
}

// join concatenates strings and numbers.
func (vm *VM) join(l *lua.LState, parts []value, separator string) value {
	const usualNumber = 12
	size := len(separator) * max(len(parts)-1, 0)
	for _, part := range parts {
		if part.isString() {
			size += len(part.text())
		} else {
			size += usualNumber
		}
	}
	vm.Reserve(l, size)
	var short [maxShortString]byte
	if size <= len(short) {
		return copyString(vm.appendJoined(l, short[:0], parts, separator))
	}
	return adoptString(vm.appendJoined(l, make([]byte, 0, size), parts, separator))
}

func (vm *VM) appendJoined(l *lua.LState, joined []byte, parts []value, separator string) []byte {
	for i, part := range parts {
		if i > 0 && separator != "" {
			joined = append(joined, separator...)
		}
		if part.isString() {
			joined = append(joined, part.text()...)
		} else {
			joined = AppendNumber(joined, part.number())
			vm.Check(l)
		}
	}
	return joined
}
