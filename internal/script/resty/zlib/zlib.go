// Package zlib is ffi-zlib, with which lua-resty-session compresses its cookies. It has that library's two streaming
// functions and its checksums.
package zlib

import (
	"bufio"
	"errors"
	"hash/crc32"
	"io"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	lua "github.com/yuin/gopher-lua"

	"github.com/edge/edge/internal/script/bind"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/script/resty/class"
)

// zlib's windowBits gives the format too: below 0 it is raw, and these are added for the others.
const (
	window     = 15
	withGzip   = 16
	withEither = 32
)

const (
	defaultChunk = 16 << 10
	maxChunk     = 1 << 20
)

// Open makes the module.
func Open(h bind.Host, l *lua.LState) lua.LValue {
	return class.Module(l, "0.6.0", bind.Functions{
		"deflateGzip": func(l *lua.LState) int { return newPipe(h, l).deflate() },
		"inflateGzip": func(l *lua.LState) int { return newPipe(h, l).inflate() },
		"adler":       adler,
		"crc": func(l *lua.LState) int {
			sum := crc32.Update(checksumArgument(l), crc32.IEEETable, []byte(class.OptText(l, 1, "")))
			return bind.Push(l, lua.LNumber(sum))
		},
	})
}

func checksumArgument(l *lua.LState) uint32 { return uint32(int64(bind.OptNumber(l, 2, 0))) }

// adler starts from any sum, and by default from 0, which hash/adler32 cannot.
func adler(l *lua.LState) int {
	const modulus = 65521
	low := checksumArgument(l) & 0xffff
	high := checksumArgument(l) >> 16
	for _, b := range []byte(class.OptText(l, 1, "")) {
		low = (low + uint32(b)) % modulus
		high = (high + low) % modulus
	}
	return bind.Push(l, lua.LNumber(high<<16|low))
}

// pipe reads from the function that is argument 1, and writes to the one that is argument 2.
type pipe struct {
	l      *lua.LState
	vm     *luavm.VM
	chunk  int
	unread string
	// refusal is the error that the script's writer gave.
	refusal error
}

func newPipe(h bind.Host, l *lua.LState) *pipe {
	chunk := class.Int(bind.OptNumber(l, 3, defaultChunk))
	if chunk < 1 {
		l.ArgError(3, "the size must be positive")
	}
	l.SetTop(4)
	return &pipe{l: l, vm: h.VM(), chunk: min(chunk, maxChunk)}
}

func (p *pipe) call(function int, argument lua.LValue) (first, second lua.LValue) {
	p.vm.Check(p.l)
	bind.Push(p.l, p.l.Get(function), argument)
	luavm.Call(p.l, 1, 2)
	first = p.l.Get(-2)
	second = p.l.Get(-1)
	p.l.Pop(2)
	return first, second
}

func (p *pipe) Read(buffer []byte) (int, error) {
	for p.unread == "" {
		data, _ := p.call(1, lua.LNumber(p.chunk))
		text, ok := bind.Text(data)
		if !ok {
			return 0, io.EOF
		}
		p.unread = text
	}
	p.vm.Check(p.l)
	n := copy(buffer, p.unread)
	p.unread = p.unread[n:]
	return n, nil
}

func (p *pipe) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		n := min(len(rest), p.chunk)
		ok, problem := p.call(2, luavm.NewString(rest[:n]))
		if message, given := bind.Text(problem); given && !lua.LVAsBool(ok) {
			p.refusal = errors.New(message)
			return 0, p.refusal
		}
		rest = rest[n:]
	}
	return len(data), nil
}

func (p *pipe) fail(message string) int { return bind.Push(p.l, lua.LFalse, lua.LString(message)) }

func (p *pipe) succeed() int { return bind.Push(p.l, lua.LTrue, lua.LString("stream end")) }

func (p *pipe) inflate() int {
	bits := class.Int(bind.OptNumber(p.l, 4, window+withEither))
	if bits < -window || bits > window+withEither {
		return p.fail("INIT: stream error")
	}
	reader, err := decompressor(bufio.NewReader(p), bits)
	if err == nil {
		_, err = io.Copy(p, reader)
	}
	switch {
	case err == nil:
		return p.succeed()
	case p.refusal != nil:
		return p.fail("INFLATE: " + p.refusal.Error())
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return p.fail("INFLATE: Data error, no input bytes")
	}
	return p.fail("INFLATE: data error")
}

func decompressor(input *bufio.Reader, bits int) (io.Reader, error) {
	if bits < 0 {
		return flate.NewReader(input), nil
	}
	const gzipMagic = "\x1f\x8b"
	start, _ := input.Peek(len(gzipMagic))
	if bits < withGzip || bits >= withEither && string(start) != gzipMagic {
		return zlib.NewReader(input)
	}
	reader, err := gzip.NewReader(input)
	if err == nil {
		reader.Multistream(false)
	}
	return reader, err
}

type compressor interface {
	io.WriteCloser
	Reset(io.Writer)
}

// idle keeps compressors, which are large, by their format and level.
var idle [3][flate.BestCompression + 2]sync.Pool

var formats = map[int]int{-window: 0, window: 1, window + withGzip: 2}

func newCompressor(bits, level int) (compressor, error) {
	switch bits {
	case -window:
		return flate.NewWriter(nil, level)
	case window:
		return zlib.NewWriterLevel(nil, level)
	}
	return gzip.NewWriterLevel(nil, level)
}

func (p *pipe) option(name string, defaultValue int) int {
	if options, ok := p.l.Get(4).(*lua.LTable); ok {
		if n, given := luavm.ToNumber(luavm.Field(options, name)); given {
			return class.Int(n)
		}
	}
	return defaultValue
}

func (p *pipe) deflate() int {
	level := p.option("level", flate.DefaultCompression)
	bits := p.option("windowBits", window+withGzip)
	format, known := formats[bits]
	if level < flate.DefaultCompression || level > flate.BestCompression {
		return p.fail("INIT: stream error")
	} else if !known || p.option("strategy", 0) != 0 || p.option("memLevel", 8) != 8 {
		return p.fail("INIT: edge supports only windowBits -15, 15 and 31, and the default strategy and memLevel")
	}
	pool := &idle[format][level+1]
	writer, ok := pool.Get().(compressor)
	if !ok {
		writer, _ = newCompressor(bits, level) // the level is valid
	}
	writer.Reset(p)
	_, err := io.CopyBuffer(writer, p, make([]byte, min(p.chunk, defaultChunk)))
	if err == nil {
		err = writer.Close()
	}
	if err != nil {
		return p.fail("DEFLATE: " + err.Error())
	}
	writer.Reset(nil)
	pool.Put(writer)
	return p.succeed()
}
