// Command bench compares hferry with the programs that it replaces, and measures how it scales on unusual inputs.
//
// Run it from the repository root, on an idle machine:
//
//	go run ./cmd/bench                  everything but the hundred million rows
//	go run ./cmd/bench --only plain     what matches a regular expression
//
// The baselines need Java and Maven. Results go to stdout as Markdown.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
)

func main() {
	log.SetFlags(0)
	b := &runner{}
	nameFilter := flag.String("only", "^[^!]", "run the benchmarks that match this regexp; a ! prefix marks slow ones")
	chartPath := flag.String("chart", "", "draw the ratios in this SVG file")
	flag.StringVar(&b.dir, "dir", filepath.Join(os.TempDir(), "hferry-bench"),
		"the cache directory for generated inputs")
	flag.Float64Var(&b.scale, "scale", 1, "the factor for all row counts")
	flag.IntVar(&b.roundCount, "rounds", 3, "runs per variant, of which the fastest counts; a slow comparison "+
		"runs once")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	b.ctx = ctx
	err := b.runAll(*nameFilter, *chartPath)
	b.stopLab()
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func (b *runner) runAll(nameFilter, chartPath string) error {
	namePattern, err := regexp.Compile(nameFilter)
	if err != nil {
		return err
	}
	b.buildHferry()
	if b.err != nil {
		return b.err
	}
	var failures []error
	collectFailure := func(name string) bool {
		err := b.err
		b.err = nil
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", name, err))
		}
		return err != nil
	}

	var results []result
	for _, benchmark := range slices.Concat(comparisons, groupingComparisons) {
		if namePattern.MatchString(benchmark.name) {
			if r := b.runComparison(benchmark); !collectFailure(benchmark.name) {
				r.printRow(len(results) == 0)
				results = append(results, r)
			}
		}
	}
	isFirstRow := true
	for _, scaling := range scalingCases {
		if namePattern.MatchString("shape-" + scaling.name) {
			if small, large := b.measureScalingCase(scaling, scaling.size/10), b.measureScalingCase(scaling,
				scaling.size); !collectFailure(scaling.name) {
				printScalingRow(scaling, small, large, isFirstRow)
				isFirstRow = false
			}
		}
	}
	if chartPath != "" {
		failures = append(failures, os.WriteFile(chartPath, drawChart(results), 0o644))
	}
	return errors.Join(failures...)
}
