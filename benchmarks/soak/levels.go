package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

const (
	goroutines = "go_goroutines"
	files      = "process_open_fds"
	heap       = "go_memstats_heap_inuse_bytes"
	resident   = "process_resident_memory_bytes"
)

// slack is how far each figure may rise beyond a tenth, since pools keep what their busiest moment needed.
var slack = map[string]float64{goroutines: 20, files: 10, heap: 8e6, resident: 8e6}

// sample is edge's metrics after a round.
type sample map[string]float64

func (s *site) sample() (sample, error) {
	response, err := (&http.Client{
		Transport: &http.Transport{DisableKeepAlives: true},
	}).Get("http://" + s.address + "/metrics")
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	found := sample{}
	for line := range strings.Lines(string(text)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		found[name], _ = strconv.ParseFloat(value, 64)
	}
	for name := range slack {
		if found[name] == 0 {
			err = errors.Join(err, fmt.Errorf("the metrics lack %s", name))
		}
	}
	return found, err
}

// level compares the last quarter of the run with the second. In the first, caches and pools fill.
func level(samples []sample) (err error) {
	quarter := len(samples) / 4
	if quarter < 2 {
		fmt.Println("It takes 8 rounds to judge whether the figures are level.")
		return nil
	}
	for name, allowed := range slack {
		early := median(samples[quarter:2*quarter], name)
		late := median(samples[len(samples)-quarter:], name)
		if late > 1.1*early+allowed {
			err = errors.Join(err, fmt.Errorf("%s has risen from %.0f to %.0f", name, early, late))
		}
	}
	return err
}

func median(samples []sample, name string) float64 {
	var values []float64
	for _, s := range samples {
		values = append(values, s[name])
	}
	slices.Sort(values)
	return values[len(values)/2]
}
