package lua

import (
	"slices"
	"testing"
)

func TestMapperIsCompiledOnceForEachInput(t *testing.T) {
	chunk, err := Parse("job.lua", `
		function map(row, input_name)
			if input_name == "a" then return row.x end
			return row.y
		end`)
	if err != nil {
		t.Fatalf("Parse(job.lua) returned error %v", err)
	}
	vm := New(t.Context(), Options{})
	main, err := vm.Load(chunk)
	if err != nil {
		t.Fatalf("Load(job.lua) returned error %v", err)
	}
	err = vm.Run(func(c *Call) {
		c.CallAll(nil, main)
		c.DeclareInputs([]string{"a", "b"})
		c.SetMapper(c.Globals().GetString("map"))
		c.Freeze()
		c.Optimise()
	})
	if err != nil {
		t.Fatalf("Run(job.lua) returned error %v", err)
	}
	headers := map[string]*Header{"a": {Names: []string{"x"}}, "b": {Names: []string{"y"}}}
	for range 50 {
		for name, header := range headers {
			vm.SelectInput(name)
			if err := vm.MapRow(&Row{Header: header, Fields: []Field{{Kind: String}}}); err != nil {
				t.Fatalf("input %s: MapRow returned error %v", name, err)
			}
			if !vm.resolved || vm.specialisedMapper == nil || vm.compilationCount != 1 {
				t.Fatalf(
					"input %s: resolved = %t, compilationCount = %d; expected true, 1",
					name,
					vm.resolved,
					vm.compilationCount,
				)
			}
			if actual := vm.ReferencedColumns(); !slices.Equal(actual, header.Names) {
				t.Fatalf("input %s: ReferencedColumns() = %q, expected %q", name, actual, header.Names)
			}
		}
	}
}
