package registry_test

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/hferry/hferry/engine"
	"github.com/hferry/hferry/engine/cluster"
	"github.com/hferry/hferry/engine/progress"
	"github.com/hferry/hferry/engine/registry"
	"github.com/hferry/hferry/engine/script"
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/target"
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/stdlib"
)

// A rangeSource reads range:N as the rows 1 to N, which have the columns n and square.
type rangeSource struct{}

func (rangeSource) Plan(_ context.Context, arguments []string) (splits []source.Split, _ error) {
	for _, argument := range arguments {
		splits = append(splits, source.Split{Input: argument, Name: argument, Version: "1"})
	}
	return splits, nil
}

func (rangeSource) Read(_ context.Context, split source.Split, yield func(source.Batch) error) error {
	rowCount, err := strconv.Atoi(strings.TrimPrefix(split.Input, "range:"))
	if err != nil {
		return err
	}
	return yield(rangeBatch(rowCount))
}

type rangeBatch int

func (rangeBatch) Size() int64 { return 0 }

func (b rangeBatch) ForEachRow(visit func(*source.Row) error) error {
	header := &lua.Header{Names: []string{"n", "square"}}
	for n := 1; n <= int(b); n++ {
		fields := []lua.Field{{Kind: lua.Number, Number: float64(n)}, {Kind: lua.Number, Number: float64(n * n)}}
		if err := visit(&source.Row{Header: header, Fields: fields, Source: "range", Line: int64(n)}); err != nil {
			return err
		}
	}
	return nil
}

func TestRegisteredSourceServesInputAndLookup(t *testing.T) {
	builtIn := registry.Sources
	t.Cleanup(func() { registry.Sources = builtIn })
	registry.Sources = append(slices.Clip(builtIn), &source.Provider{
		Prefix: "range:",
		New:    func(source.Environment, source.Options) source.Source { return rangeSource{} },
	})

	jobScript, err := script.New("job.lua", `
		local squares = require("lookup").load("range:9", "n")
		function map(row) emit(row.n, squares[row.square].square) end`, nil)
	if err != nil {
		t.Fatal(err)
	}
	var output strings.Builder
	job := engine.Job{
		Script:     jobScript,
		Inputs:     []string{"range:3"},
		InputFlags: func(*stdlib.Input) {},
		Workers:    1,
		Memory:     256 << 20,
		Cluster:    cluster.New(cluster.Options{}),
		Stdout:     &output,
		Observer:   progress.Silent{},
	}
	if _, err := job.Run(t.Context(), target.Options{Export: "-"}); err != nil {
		t.Fatal(err)
	}
	if expected := "1\t1\n2\t16\n3\t81\n"; output.String() != expected {
		t.Errorf("the job exported %q, expected %q", output.String(), expected)
	}
}
