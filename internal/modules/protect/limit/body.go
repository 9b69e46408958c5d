package limit

import (
	"net/http"
	"strconv"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/plugin"
)

// metering is a cost that hangs on the length of the body, which a chunked one does not state.
type metering struct {
	derived []plugin.Var // from the length, and perhaps before it was known
	isFixed bool         // set has assigned the cost by then
}

var lengthVariables = []string{"content_length", "http_content_length"}

// meteringOf returns nil for any other cost.
func meteringOf(c plugin.Config, cost plugin.Template) *metering {
	inputs := modapi.InputsOf(c, cost)
	if !inputs.Has(lengthVariables...) {
		return nil
	}
	m := &metering{}
	for _, in := range inputs {
		v := c.FindVariable(in.Name)
		if modapi.InputsOf(c, plugin.Template{{Var: v}}).Has(lengthVariables...) {
			m.derived = append(m.derived, v)
			m.isFixed = m.isFixed || in.Assigned
		}
	}
	return m
}

// cameWithoutLength says that measure has given the request its Content-Length.
var cameWithoutLength = plugin.NewLocal[bool]()

// measure reads a body that has no length, so that it costs what it holds. It answers 411 if that is too late.
func (m *metering) measure(r plugin.Request, why purpose, dryRun bool) plugin.Outcome {
	if r.Header().Get("Content-Length") != nil && !*cameWithoutLength.Get(r) || r.BodyLength() == 0 {
		return plugin.Next()
	}
	// An attempt on an upstream that has not read the body by now is about to stream it.
	if m.isFixed || why == forCall && r.Body() == nil {
		r.Logf(plugin.Info, "the request's body has no length, which a limit's cost needs")
		if dryRun {
			return plugin.Next()
		}
		return plugin.Status(http.StatusLengthRequired)
	}
	if o := r.ReadBody(); !o.IsNext() {
		return o
	}
	*cameWithoutLength.Get(r) = true
	r.Header().Del("Transfer-Encoding")
	r.Header().Set("Content-Length", strconv.AppendInt(r.Alloc(20), r.BodyLength(), 10))
	for _, v := range m.derived {
		modapi.RequestOf(r).Recompute(v)
	}
	return plugin.Next()
}

// isEmptyStream reports whether a cost is 0 only because a body that stated no length has turned out empty.
func isEmptyStream(r plugin.Request, cost []byte) bool {
	return string(cost) == "0" && r.BodyLength() == 0 && *cameWithoutLength.Get(r)
}
