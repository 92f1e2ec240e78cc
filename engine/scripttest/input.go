package scripttest

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"

	"github.com/hferry/hferry/engine/input"
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/source/file"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/engine/vfs/localfs"
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

// openInputs returns the Source of all the test's inputs, and the arguments for it.
func (r *scriptRun) openInputs(options source.Options) (source.Source, []string, error) {
	if err := r.checkInputNames(options); err != nil {
		return nil, nil, err
	}
	if options.NamedInputs == nil {
		return r.openInput(r.options.inputs[""], options)
	}
	sources := map[string]source.Source{}
	var arguments []string
	for _, name := range r.options.inputNames {
		inputOptions := options.SelectInput(name)
		inputOptions.NamedInputs = nil
		reader, inputArguments, err := r.openInput(r.options.inputs[name], inputOptions)
		if err != nil {
			return nil, nil, err
		}
		sources[name] = boundSource{reader, inputArguments}
		arguments = append(arguments, name+"=stub") // "=stub" is an argument without a name
	}
	getSource := func(_ source.Environment, options source.Options) source.Source { return sources[options.InputName] }
	provider := &source.Provider{New: getSource, AcceptsSelection: true}
	return input.NewRegistry([]*source.Provider{provider}, source.Environment{}).Open(options), arguments, nil
}

// checkInputNames returns an error unless the test has the same inputs as the script.
func (r *scriptRun) checkInputNames(options source.Options) error {
	expected := []string{""}
	if options.NamedInputs != nil {
		expected = slices.Sorted(maps.Keys(options.NamedInputs))
	}
	for _, name := range r.options.inputNames {
		switch {
		case name == "" || slices.Contains(expected, name):
		case options.NamedInputs == nil:
			return diag.Errorf("the option inputs is set, but the script has no `inputs`").WithHint(oneInputHint)
		default:
			return newUnknownNameError("input", name, expected)
		}
	}
	for _, name := range expected {
		switch {
		case r.options.inputs[name] != nil:
		case name == "":
			return errInputCount
		default:
			return diag.Errorf("the script's input %q has no rows", name).
				WithHint("write inputs = { %s = { rows = { ... } } }", name)
		}
	}
	if len(r.options.inputs) > len(expected) {
		return diag.Errorf("the script has only named inputs").WithHint("move rows, text, files or scan into inputs")
	}
	return nil
}

// A boundSource is a Source that always plans the same arguments.
type boundSource struct {
	source.Source
	arguments []string
}

func (s boundSource) Plan(ctx context.Context, _ []string) ([]source.Split, error) {
	return s.Source.Plan(ctx, s.arguments)
}

// openInput returns the Source of one input, and the arguments for it.
func (r *scriptRun) openInput(spec *inputOptions, options source.Options) (source.Source, []string, error) {
	name := spec.name.Text
	switch {
	case spec.rows.Kind != lua.Nil:
		columns := formatTexts(spec.columns)
		if columns == nil {
			columns = options.Columns
		}
		isJSON := options.Format == "jsonl" || getFormatExtension(name) == ".jsonl"
		rows, err := newLiteralRows(spec.rows, cmp.Or(name, options.InputName, "rows"), columns, isJSON)
		return rows, nil, err
	case spec.text.Kind != lua.Nil:
		name = cmp.Or(name, options.InputName, "text")
		path, err := writeTextStub(r.tempDirectory, name, spec.text)
		return file.New(singleFileFS{path: path}, nil, options), []string{name}, err
	case spec.scan.Kind != lua.Nil:
		stub, families, err := writeTableStub(r.tempDirectory, spec.scan, r.timestamp)
		if r.options.families.Kind == lua.Nil {
			r.families = append(r.families, families...)
		}
		if stub == "" {
			return literalRows{}, nil, err
		}
		return r.inputs.Open(options), []string{stub}, err
	}
	paths := formatTexts(spec.files)
	for i := range paths {
		paths[i] = r.resolvePath(paths[i])
	}
	return r.inputs.Open(options), paths, nil
}

// singleFileFS opens one temporary file under any path, so that messages and partition directories use the test's path.
type singleFileFS struct {
	localfs.FS
	path string
}

func (f singleFileFS) Open(string) (vfs.Reader, error)  { return f.FS.Open(f.path) }
func (f singleFileFS) Stat(string) (os.FileInfo, error) { return f.FS.Stat(f.path) }
