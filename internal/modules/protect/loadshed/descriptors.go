package loadshed

import (
	"github.com/edge/edge/internal/base/descriptors"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/plugin"
)

// descriptorGuard keeps the last descriptors for critical requests. It needs no directive.
type descriptorGuard struct {
	gauge   *descriptors.Gauge
	monitor *monitor
}

func buildDescriptorGuard(b plugin.Block, chain plugin.Chain) {
	gauge := modapi.ConfigOf(b.Config()).Descriptors()
	if gauge != nil && !modapi.IsExempt(b) {
		m := monitorOf(b.Config())
		m.keepGauges()
		chain.Use(plugin.Limit, (&descriptorGuard{gauge, m}).admit)
	}
}

func (g *descriptorGuard) admit(r plugin.Request) plugin.Outcome {
	if !g.gauge.Short() || r.IsSubrequest() || isPastAdmission(r) {
		return plugin.Next()
	}
	level := modapi.PriorityOf(r)
	if !g.gauge.MayAdmit(level) {
		modapi.RequestOf(r).MakeRoom()
	}
	if g.gauge.MayAdmit(level) {
		return plugin.Next()
	}
	g.gauge.Refused.Add(1)
	if g.monitor.mayReport() {
		g.monitor.config.Logf(plugin.Error,
			"the limit of %d open files is near, so edge is shedding load; see worker_rlimit_nofile", g.gauge.Limit())
	}
	// The rest of a body that nobody reads would hold its descriptor for seconds.
	if r.BodyLength() != 0 && !g.gauge.MayCall(level) {
		modapi.RequestOf(r).SendNoPage()
	}
	return refusal("files")
}

// isPastAdmission reports whether r is on its way to a fallback or an error page.
func isPastAdmission(r plugin.Request) bool {
	record := modapi.RecordOf(r)
	return record.Stopped.Reason != "" || len(record.Attempts) > 0
}
