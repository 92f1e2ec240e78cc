package main

import (
	"fmt"
	"time"
)

// A comparison is one workload with two implementations: subject and baseline.
type comparison struct {
	name, workload, baselineName string
	// goal is the target speedup of subject over baseline.
	goal              float64
	subject, baseline variant
}

// A variant prepares its input, and returns the commands to time and a command that prints the result. If both variants
// have a result command, the outputs must be equal.
type variant func(b *runner) (timed []command, result command)

type result struct {
	comparison
	subject, baseline resourceUsage
}

// singleRoundThreshold is the combined wall time above which a comparison runs only once.
const singleRoundThreshold = 45 * time.Second

func (b *runner) runComparison(benchmark comparison) result {
	r := result{comparison: benchmark}
	var digests [2]string
	for round := 0; round < b.roundCount && r.subject.wallTime+r.baseline.wallTime < singleRoundThreshold &&
		b.err == nil; round++ {
		for i, fastestUsage := range []*resourceUsage{&r.subject, &r.baseline} {
			timed, result := []variant{benchmark.subject, benchmark.baseline}[i](b)
			if usage := b.measureCommands(timed...); round == 0 || usage.wallTime < fastestUsage.wallTime {
				*fastestUsage = usage
			}
			if round == 0 && result != nil {
				digests[i] = b.hashOutput(result)
			}
		}
		if digests[0] != "" && digests[1] != "" && digests[0] != digests[1] {
			b.recordError(fmt.Errorf("hferry and %s produced different cells: SHA-256 %s and %s",
				benchmark.baselineName, digests[0], digests[1]))
		}
	}
	return r
}

func (r result) computeSpeedup() float64 {
	return r.baseline.wallTime.Seconds() / r.subject.wallTime.Seconds()
}
