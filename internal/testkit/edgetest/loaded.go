package edgetest

import "github.com/edge/edge/plugin"

// Loaded must be called before the server starts. The function that it returns gives the configuration that was loaded
// last.
func (w *World) Loaded() func() plugin.Config {
	var latest plugin.Config
	w.Options.Modules = append(w.Options.Modules, plugin.Module{Name: "loaded", Setup: func(c plugin.Config) error {
		latest = c
		return nil
	}})
	return func() plugin.Config { return latest }
}
