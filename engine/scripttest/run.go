package scripttest

import (
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/hferry/hferry/engine/export"
	"github.com/hferry/hferry/engine/feed"
	"github.com/hferry/hferry/engine/lookup"
	"github.com/hferry/hferry/engine/mapper"
	"github.com/hferry/hferry/engine/scratch"
	"github.com/hferry/hferry/engine/script"
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/stdlib"
)

// A scriptRun is one call of testing.run.
type scriptRun struct {
	*testFile
	options       *runOptions
	tempDirectory string // the directory of the stub files
	timestamp     int64
	stubs         *stubReader
	families      []string
}

// RunScript implements stdlib.Tester.
func (t *testFile) RunScript(name string, table lua.Field) (lua.Field, error) {
	options, err := parseRunOptions(table)
	if err != nil {
		return lua.Field{}, err
	}
	r := &scriptRun{testFile: t, options: options, timestamp: defaultTimestamp, families: formatTexts(options.families)}
	if options.now.Kind != lua.Nil {
		r.timestamp = int64(options.now.Number)
	}
	if r.tempDirectory, err = os.MkdirTemp("", "hferry-test-"); err != nil {
		return lua.Field{}, err
	}
	defer os.RemoveAll(r.tempDirectory)
	if err := r.writeStubs(); err != nil {
		return lua.Field{}, err
	}
	startedMapper, err := r.startScript(name)
	if err != nil {
		return lua.Field{}, err
	}
	return r.mapInput(startedMapper)
}

func (r *scriptRun) writeStubs() (err error) {
	r.stubs = &stubReader{cache: lookup.NewCache(r.ctx, r.inputs, r.timestamp, memoryBytes), file: r.testFile,
		lookups: map[string]string{}, tables: map[string]string{}}
	for path, content := range iterateEntries(r.options.lookups) {
		if r.stubs.lookups[path], err = writeTextStub(r.tempDirectory, path, content); err != nil {
			return fmt.Errorf("lookups[%q]: %w", path, err)
		}
	}
	for name, rows := range iterateEntries(r.options.tables) {
		stub, _, err := writeTableStub(r.tempDirectory, rows, r.timestamp)
		if err != nil {
			return fmt.Errorf("tables[%q]: %w", name, err)
		}
		r.stubs.tables[r.stubs.normalizeTableName(name)] = stub
	}
	return nil
}

func (r *scriptRun) startScript(name string) (*mapper.Mapper, error) {
	source, err := script.Open(r.resolvePath(name), r.libraryDirs)
	if err != nil {
		return nil, err
	}
	params := map[string]string{}
	for name, value := range iterateEntries(r.options.params) {
		params[name] = formatText(value)
	}
	startedMapper, err := mapper.Start(r.ctx, source, script.Options{Params: params, Timestamp: r.timestamp}, r.stubs)
	r.log = append(r.log, startedMapper.TopLevel.Log...)
	return startedMapper, err
}

func (r *scriptRun) mapInput(startedMapper *mapper.Mapper) (lua.Field, error) {
	vm := startedMapper.VM
	writesCells := vm.ReferencesGlobal("put") || vm.ReferencesGlobal("delete") || vm.ReferencesGlobal("copy")
	options := source.Options{
		Input:             vm.Input,
		ReferencedColumns: vm.ReferencedColumns(),
		NamedInputs:       vm.Inputs,
		WritesCells:       writesCells,
		CopiesCells:       vm.ReferencesGlobal("copy"),
		Clock:             r.timestamp,
	}
	reader, arguments, err := r.openInputs(options)
	if err != nil {
		return lua.Field{}, err
	}
	splits, err := reader.Plan(r.ctx, arguments)
	if err != nil {
		return lua.Field{}, err
	}
	space := &scratch.Space{Dir: r.tempDirectory}
	defer space.Close()
	format := export.Parquet // this format preserves the type of every value
	task := &mapper.Task{
		Feed: feed.Feed{Reader: reader, Splits: splits, Workers: 1, InOrder: true},
		Now:  r.timestamp, Clock: r.timestamp, FixedClock: true, Tables: r.newTableResolver(vm.Output), Export: &format,
		KeepRejects: r.options.allowRejects.Number != 0, MaxRejects: math.MaxInt64,
		Memory: mapper.Memory{Sort: memoryBytes / 8, Retain: memoryBytes}, Scratch: space, Observer: r.testFile,
	}
	mapResult, err := startedMapper.Run(r.ctx, task)
	if err == nil && vm.HasReduce() {
		var reduced *mapper.Result
		if reduced, err = startedMapper.Reduce(r.ctx, task, mapResult.TakeGroups()); err == nil {
			err = mapResult.AppendReduced(reduced)
		}
	}
	if err == nil {
		err = mapResult.Checks.Check()
	}
	if err != nil {
		return lua.Field{}, err
	}
	mapResult.Add(mapper.Counts{Counters: startedMapper.TopLevel.Counters})
	return r.buildResult(mapResult, vm.Output)
}

// newTableResolver resolves the job's default table to the name "". If the test lists families, any other family
// is an error, as in a real table.
func (r *scriptRun) newTableResolver(output stdlib.Output) func(string) (*mapper.Table, error) {
	names := slices.AppendSeq(slices.Clone(r.families), maps.Keys(output.Families))
	slices.Sort(names)
	var families []mapper.Family
	for _, name := range slices.Compact(names) {
		families = append(families, mapper.Family{Name: name})
	}
	return func(name string) (*mapper.Table, error) {
		name = strings.TrimPrefix(name, "default:")
		if name == strings.TrimPrefix(output.Table, "default:") {
			name = ""
		}
		return &mapper.Table{
			Name:     name,
			Families: families,
			Exists:   name == "" && r.options.families.Kind != lua.Nil,
		}, nil
	}
}
