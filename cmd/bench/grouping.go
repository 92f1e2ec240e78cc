package main

import (
	"fmt"
	"io"
	"math/rand/v2"
)

// Row counts of the jobs that call group.
const (
	groupedRowCount  = 10e6
	customerRowCount = 1e6
)

// ensureCustomersInput returns the path of the smaller input of join.lua.
func (b *runner) ensureCustomersInput() string {
	customerCount := b.scaleRowCount(customerRowCount)
	return b.ensureTextInput(fmt.Sprintf("customers-%d.tsv", customerCount), func(w io.Writer) {
		permute := newPermutation(customerCount)
		for i := range customerCount {
			fmt.Fprintf(w, "%d\tCustomer %d\n", computeKey(permute(i), customerCount), i)
		}
	})
}

// ensureSalesInput returns the path of the larger input of join.lua. Each sale has a random customer.
func (b *runner) ensureSalesInput() string {
	saleCount := b.scaleRowCount(groupedRowCount)
	customerCount := b.scaleRowCount(customerRowCount)
	return b.ensureTextInput(fmt.Sprintf("sales-%d.tsv", saleCount), func(w io.Writer) {
		rng := rand.New(rand.NewPCG(1, 0))
		permute := newPermutation(saleCount)
		for i := range saleCount {
			customer := computeKey(rng.IntN(customerCount), customerCount)
			fmt.Fprintf(w, "%d\t%d\t%d\n", customer, computeKey(permute(i), saleCount), rng.IntN(100_000))
		}
	})
}

func prepareJoin(b *runner) ([]command, command) {
	getSalesArgument := func(b *runner) string { return "sales=" + b.ensureSalesInput() }
	return newHFileVariant("join", getSalesArgument, "customers="+b.ensureCustomersInput())(b)
}

// newMapReduceVariant returns a variant that runs the job of GroupingPeers named jobName, over inputs.
func newMapReduceVariant(jobName string, inputs ...func(*runner) string) variant {
	return func(b *runner) ([]command, command) {
		b.stopLab()
		outputDirectory := b.clearPath("out")
		args := append(getLocalMapReduceOptions(), jobName, outputDirectory)
		for _, getInputPath := range inputs {
			args = append(args, getInputPath(b))
		}
		scan := b.newHferryCommand("scan", "hfiles:"+outputDirectory)
		return []command{b.newJavaCommand("GroupingPeers", args...)}, scan
	}
}

var groupingComparisons = []comparison{
	{
		name:         "group-plain",
		workload:     "a count and a sum by key, 10M rows",
		baselineName: "`plain.lua`",
		goal:         1 / 1.5,
		subject:      newHFileVariant("aggregate", newPlainInput(groupedRowCount)),
		baseline:     skipResultCheck(newHFileVariant("plain", newPlainInput(groupedRowCount))),
	},
	{
		name:         "group-aggregate",
		workload:     "a count and a sum by key, 10M rows",
		baselineName: "MapReduce with a combiner",
		goal:         3,
		subject:      newHFileVariant("aggregate", newPlainInput(groupedRowCount)),
		baseline:     newMapReduceVariant("aggregate", newPlainInput(groupedRowCount)),
	},
	{
		name:         "group-join",
		workload:     "a join of 10M to 1M rows",
		baselineName: "MapReduce",
		goal:         3,
		subject:      prepareJoin,
		baseline:     newMapReduceVariant("join", (*runner).ensureSalesInput, (*runner).ensureCustomersInput),
	},
}

var oneGroupCase = scalingCase{
	name:        "group-one-key",
	description: "one group of all rows, under `--memory 128MiB`",
	size:        groupedRowCount,
	unit:        "rows",
	prepare: func(b *runner, rowCount int) command {
		input := b.ensurePlainInput(rowCount)
		script := getJobPath("one-group")
		return b.newHferryCommand("run", script, input, "--out", b.clearPath("out"), "--memory", "128MiB")
	},
}
