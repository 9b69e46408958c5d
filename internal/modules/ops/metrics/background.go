package metrics

import (
	"github.com/edge/edge/internal/modapi/registry"
	"github.com/edge/edge/plugin"
)

func backgroundSection(c plugin.Config) func(*page) {
	type b = *registry.Background
	kinds := map[string]b{}
	for _, kind := range []string{registry.MirrorCalls, registry.CacheCalls} {
		kinds[kind] = registry.BackgroundOf(c, kind)
	}
	return table("kind", kinds, func(b b) b { return b }, []column[b]{
		{"background_calls", "Calls under way that no client waits for.", func(b b) float64 {
			return float64(b.Running.Load())
		}},
		{"background_dropped_total", "Such calls that were given up because there were too many.", func(b b) float64 {
			return float64(b.Dropped.Load())
		}},
	}...)
}
