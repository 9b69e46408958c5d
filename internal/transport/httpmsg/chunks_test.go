package httpmsg

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http/httputil"
	"strings"
	"testing"
	"testing/iotest"
)

func readChunked(source io.Reader) (content string, in *bufio.Reader, body *Body, err error) {
	in = bufio.NewReaderSize(source, 64)
	body = new(Body)
	body.Reset(in, Chunked)
	all, err := io.ReadAll(body)
	return string(all), in, body, err
}

func TestChunksAreReadWholeAndNoFurther(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		var message, want string
		for range random.IntN(6) {
			piece := strings.Repeat([]string{"a", "\r\n", "0\r\n\r\n"}[random.IntN(3)], 1+random.IntN(90))
			message += fmt.Sprintf("%0*X%s\r\n%s\r\n",
				random.IntN(20), len(piece), []string{"", ";a=b", " "}[random.IntN(3)], piece)
			want += piece
		}
		message += "0\r\n" + strings.Repeat("Sum: "+strings.Repeat("1", random.IntN(99))+"\r\n", random.IntN(3)) +
			"\r\n"

		for _, pace := range []func(io.Reader) io.Reader{
			iotest.OneByteReader, iotest.HalfReader, iotest.DataErrReader,
		} {
			got, in, body, err := readChunked(pace(strings.NewReader(message + "next")))
			rest, _ := io.ReadAll(in)
			if got != want || err != nil || string(rest) != "next" || body.Framing() != int64(len(message)-len(want)) {
				t.Fatalf("%q gave %q, %v, %d bytes of framing, and left %q", message, got, err, body.Framing(), rest)
			}
		}
		cut := message[:random.IntN(len(message))]
		if _, _, _, err := readChunked(strings.NewReader(cut)); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Fatalf("%q gave %v", cut, err)
		}
	}
}

func TestBrokenChunksAreRefused(t *testing.T) {
	for _, start := range []string{
		"\r\n", "\n", "z\r\n", "+1\r\na\r\n", "0x1\r\na\r\n", " 1\r\na\r\n", "1\na\r\n", "1\r\na\n", "1\r\nab\r\n",
		"1;\rx\r\na\r\n", "ffffffffffffffff\r\n",
	} {
		if _, _, _, err := readChunked(strings.NewReader(start + LastChunk)); !errors.Is(err, errBadChunk) {
			t.Errorf("%q gave %v", start, err)
		}
	}
}

// FuzzChunks checks that edge and net/http never read different bodies from one message.
func FuzzChunks(f *testing.F) {
	for _, seed := range []string{"3\r\nabc\r\n0\r\n\r\n", "01;a=b\r\nx\r\n0\r\nT: 1\r\n\r\n", "1\nx\n0\n\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, message string) {
		got, _, _, err := readChunked(strings.NewReader(message))
		want, theirs := io.ReadAll(httputil.NewChunkedReader(strings.NewReader(message)))
		if err == nil && theirs == nil && got != string(want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
