package metrics

import (
	"strconv"

	"github.com/edge/edge/internal/ops/stats"
	"github.com/edge/edge/plugin"
)

func trafficSection(c plugin.Config) func(*page) {
	traffic := stats.TrafficOf(c)
	node := stats.Of(c)
	connections := c.FindVariable("connections_active")
	return func(p *page) {
		total := traffic.Total()
		p.family("requests_total", "Requests that have ended, by what became of them and why.")
		for i, byReason := range total.Results {
			for reason, count := range byReason {
				if result := stats.Result(i); result.CanHave(reason) {
					p.sample("requests_total", float64(count), "result", result.String(), "reason",
						stats.Reasons[reason])
				}
			}
		}
		p.family("responses_total", "Requests that have ended, by the class of their status.")
		for class, count := range total.Classes[1:] {
			p.sample("responses_total", float64(count), "status", strconv.Itoa(class+1)+"xx")
		}
		durations(p, total)

		open, _ := strconv.ParseFloat(string(connections.Get(p.request)), 64)
		resources := node.Resources()
		for _, gauge := range []struct {
			name, help string
			value      float64
		}{
			{"connections", "Open client connections.", open},
			{"cpu_ratio", "The share of its allowance of CPU that edge used in the last ten seconds.", resources.CPU},
			{"memory_ratio", "The share of its allowance of memory that edge holds.", resources.Memory},
		} {
			p.family(gauge.name, gauge.help)
			p.sample(gauge.name, gauge.value)
		}
	}
}

func durations(p *page, total stats.Counts[int64]) {
	const name = "request_duration_seconds"
	p.typed(name, "histogram", "From a request's first byte to its response's last.")
	var sum int64
	for class, count := range total.Durations {
		bound := "+Inf"
		if class < len(stats.Bounds) {
			bound = strconv.FormatFloat(stats.Bounds[class].Seconds(), 'f', -1, 64)
		}
		sum += count
		p.sample(name+"_bucket", float64(sum), "le", bound)
	}
	p.sample(name+"_sum", float64(total.Micros)/1e6)
	p.sample(name+"_count", float64(sum))
}
