package luatest

import (
	"encoding/xml"
	"io"
	"math"
	"strings"
)

type junitCounts struct {
	Tests    int     `xml:"tests,attr"`
	Failures int     `xml:"failures,attr"`
	Time     float64 `xml:"time,attr"`
}

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suites []*junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Cases []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	File    string        `xml:"file,attr"`
	Line    int           `xml:"line,attr,omitempty"`
	Time    float64       `xml:"time,attr"`
	Failure *junitFailure `xml:"failure"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitFailure struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// WriteJUnit writes results in the form that CI servers read, a suite for each file.
func WriteJUnit(out io.Writer, results []Result) error {
	var all junitSuites
	for i, r := range results {
		if i == 0 || r.File != results[i-1].File {
			all.Suites = append(all.Suites, &junitSuite{Name: r.File})
		}
		suite := all.Suites[len(all.Suites)-1]
		milliseconds := float64(r.Took.Milliseconds())
		c := junitCase{
			Name: r.Name, Class: r.File, File: r.File, Line: r.Line, Time: milliseconds / 1000, Output: r.Output,
		}
		message, _, _ := strings.Cut(r.Failure, "\n")
		if r.Failure != "" {
			c.Failure = &junitFailure{message, r.Failure}
			suite.Failures++
			all.Failures++
		}
		for _, counts := range []*junitCounts{&suite.junitCounts, &all.junitCounts} {
			counts.Time = (math.Round(counts.Time*1000) + milliseconds) / 1000
			counts.Tests++
		}
		suite.Cases = append(suite.Cases, c)
	}
	text, err := xml.MarshalIndent(all, "", "  ")
	if err == nil {
		_, err = io.WriteString(out, xml.Header+string(text)+"\n")
	}
	return err
}
