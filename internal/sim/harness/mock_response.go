package harness

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/edge/edge/internal/sim"
	"github.com/edge/edge/internal/transport/httpmsg"
	"github.com/edge/edge/plugin"
)

// Fault is a way for a server to give no answer.
type Fault string

// The faults.
const (
	Down        Fault = "down"        // it refuses connections
	Unreachable Fault = "unreachable" // connecting takes for ever
	Hang        Fault = "hang"        // it takes a request, and says nothing
	Reset       Fault = "reset"       // it takes a request, and closes
)

// MockResponse is what a mock upstream does with a request.
type MockResponse struct {
	Fault  Fault
	Status int
	Header http.Header
	Body   string
	Delay  time.Duration
}

// ParseMockResponse reads a fault, a status, a delay, or a status and a delay as in "503,2s".
func ParseMockResponse(text string) (a MockResponse, err error) {
	if fault := Fault(text); slices.Contains([]Fault{Down, Unreachable, Hang, Reset}, fault) {
		return MockResponse{Fault: fault}, nil
	}
	for part := range strings.SplitSeq(text, ",") {
		if status, isNumber := strconv.Atoi(part); isNumber != nil {
			a.Delay, err = plugin.ParseDuration(part)
		} else {
			a.Status = status
			if status < 200 || status > 599 {
				err = strconv.ErrRange
			}
		}
		if err != nil {
			return a,
				fmt.Errorf("invalid behaviour %q, expected down, unreachable, hang, reset, a status such as 503, "+
					"or a delay such as 2s", text)
		}
	}
	return a, nil
}

func (a MockResponse) reply(c *sim.Conn, call *Call) {
	switch a.Fault {
	case Hang, Unreachable:
		return
	case Down, Reset:
		c.Reply(a.Delay, nil, syscall.ECONNRESET)
		return
	}
	status := cmp.Or(a.Status, http.StatusOK)
	text := fmt.Appendf(nil, "HTTP/1.1 %d %s\r\n", status, http.StatusText(status))
	for name, values := range a.Header {
		for _, value := range values {
			if !httpmsg.Is([]byte(name), "Content-Length") {
				text = httpmsg.AppendField(text, []byte(name), []byte(value))
			}
		}
	}
	text = append(httpmsg.AppendLength(text, int64(len(a.Body))), "\r\n"...)
	if call.Method != http.MethodHead && !httpmsg.Bodyless(status) {
		text = append(text, a.Body...)
	}
	c.Reply(a.Delay, text, nil)
}
