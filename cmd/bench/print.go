package main

import (
	"bytes"
	"fmt"
	"html"
	"math"
	"strings"

	"github.com/dustin/go-humanize"
)

func (usage resourceUsage) String() string {
	return fmt.Sprintf("%.2f s, %d MiB", usage.wallTime.Seconds(), usage.peakBytes>>20)
}

func (r result) printRow(isFirstRow bool) {
	if isFirstRow {
		fmt.Println("| Work | hferry | Against | Its time | Speed ratio | Goal |\n|---|---|---|---|---|---|")
	}
	goal := ""
	if r.goal > 0 {
		goal = humanize.FtoaWithDigits(r.goal, 2)
	}
	if r.computeSpeedup() < r.goal {
		goal += ", missed"
	}
	fmt.Printf(
		"| %s | %s | %s | %s | %.2f | %s |\n",
		r.workload,
		r.subject,
		r.baselineName,
		r.baseline,
		r.computeSpeedup(),
		goal,
	)
}

func printScalingRow(scaling scalingCase, smallUsage, largeUsage resourceUsage, isFirstRow bool) {
	if isFirstRow {
		fmt.Println("\n| Shape | Size | A tenth of it | All of it |\n|---|---|---|---|")
	}
	fmt.Printf(
		"| %s | %s %s | %s | %s |\n",
		scaling.description,
		humanize.Comma(int64(scaling.size)),
		scaling.unit,
		smallUsage,
		largeUsage,
	)
}

// drawChart draws a bar for each comparison with another program, on a logarithmic scale, with a tick at its goal.
func drawChart(results []result) []byte {
	const left, pixelsPerDoubling, height = 560.0, 44.0, 24
	computeX := func(ratio float64) float64 { return left + pixelsPerDoubling*math.Log2(ratio) }
	var bars bytes.Buffer
	y, right := 34, left
	for _, r := range results {
		if r.baseline.ranHferry {
			continue
		}
		label := strings.ReplaceAll(r.workload+", against "+r.baselineName, "`", "")
		end := max(computeX(r.computeSpeedup()), computeX(r.goal), left)
		fmt.Fprintf(&bars, `<text x="10" y="%d">%s</text>`, y+13, html.EscapeString(label))
		fmt.Fprintf(
			&bars,
			`<rect x="%.0f" y="%d" width="%.0f" height="16" fill="#2a7ab0"/>`,
			min(left, computeX(r.computeSpeedup())),
			y,
			math.Abs(computeX(r.computeSpeedup())-left),
		)
		fmt.Fprintf(&bars, `<rect x="%.0f" y="%d" width="2" height="22" fill="#222"/>`, computeX(r.goal)-1, y-3)
		fmt.Fprintf(&bars, `<text x="%.0f" y="%d">%.1fx</text>`+"\n", end+6, y+13, r.computeSpeedup())
		y, right = y+height, max(right, end)
	}
	return fmt.Appendf(
		nil,
		`<svg xmlns="http://www.w3.org/2000/svg" width="%.0f" height="%d" font-family="sans-serif" font-size="13">
<rect width="100%%" height="100%%" fill="white"/>
<text x="10" y="18" font-weight="bold">How many times as fast hferry is (logarithmic,
	from 1x; the tick is the goal)</text>
%s</svg>
`,
		right+70,
		y+6,
		&bars,
	)
}
