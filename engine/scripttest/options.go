package scripttest

import (
	"fmt"
	"slices"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

// runOptions are the second argument of testing.run. An omitted option is the zero Field.
type runOptions struct {
	inputs     map[string]*inputOptions // by input name; "" is the unnamed input
	inputNames []string                 // the keys of inputs, in the test's order

	params, tables, lookups lua.Field
	families, now           lua.Field
	allowRejects            lua.Field
}

// inputOptions describe one input. Exactly one of rows, text, files and scan is set.
type inputOptions struct {
	rows, text, files, scan lua.Field
	name, columns           lua.Field
}

// An optionSpec declares one key of an options table.
type optionSpec struct {
	name        string
	destination *lua.Field
	kind        lua.Kind
	example     string
}

func (o *inputOptions) listSpecs() []optionSpec {
	return []optionSpec{
		{"rows", &o.rows, lua.List, `{ { id = "1" }, { id = "2" } }`},
		{"text", &o.text, lua.String, `"id\n1\n"`},
		{"files", &o.files, lua.List, `{ "sample.csv" }`},
		{"scan", &o.scan, lua.Map, `{ key = { ["f:q"] = "value" } }`},
		{"name", &o.name, lua.String, `"in.tsv"`},
		{"columns", &o.columns, lua.List, `{ "id", "total" }`},
	}
}

const oneInputHint = "give one of rows, text, files and scan"

var errInputCount = diag.Errorf("the script needs one input").WithHint(oneInputHint)

func (o *inputOptions) validate() error {
	isNil := func(field lua.Field) bool { return field.Kind == lua.Nil }
	if len(slices.DeleteFunc([]lua.Field{o.rows, o.text, o.files, o.scan}, isNil)) != 1 {
		return errInputCount
	}
	return nil
}

func parseRunOptions(table lua.Field) (*runOptions, error) {
	o := &runOptions{inputs: map[string]*inputOptions{}}
	var unnamed inputOptions
	var namedInputs lua.Field
	err := parseOptions(table, append(unnamed.listSpecs(), []optionSpec{
		{"inputs", &namedInputs, lua.Map, `{ calls = { rows = { { id = "1" } } } }`},
		{"params", &o.params, lua.Map, `{ day = "2024-01-01" }`},
		{"tables", &o.tables, lua.Map, `{ users = { key = { ["f:q"] = "value" } } }`},
		{"lookups", &o.lookups, lua.Map, `{ ["cities.csv"] = "id,name\n1,Oslo\n" }`},
		{"families", &o.families, lua.List, `{ "info" }`},
		{"now", &o.now, lua.Number, "1704067200000"},
		{"allow_rejects", &o.allowRejects, lua.Bool, "true"},
	}...))
	if err != nil {
		return nil, err
	}
	if unnamed != (inputOptions{}) || namedInputs.Kind == lua.Nil {
		if err := o.addInput("", &unnamed); err != nil {
			return nil, err
		}
	}
	for name, value := range iterateEntries(namedInputs) {
		var named inputOptions
		if isConvertible(value, lua.List) { // short for { rows = value }
			named.rows = value
		} else {
			err = parseOptions(value, named.listSpecs())
		}
		if err == nil {
			err = o.addInput(name, &named)
		}
		if err != nil {
			return nil, fmt.Errorf("inputs.%s: %w", name, err)
		}
	}
	return o, nil
}

func (o *runOptions) addInput(name string, input *inputOptions) error {
	o.inputs[name] = input
	o.inputNames = append(o.inputNames, name)
	return input.validate()
}

// parseOptions stores each value of table in the destination of its spec.
func parseOptions(table lua.Field, specs []optionSpec) error {
	var names []string
	for _, spec := range specs {
		names = append(names, spec.name)
	}
	for name, value := range iterateEntries(table) {
		index := slices.Index(names, name)
		if index < 0 {
			return newUnknownNameError("option", name, names)
		}
		spec := specs[index]
		if !isConvertible(value, spec.kind) {
			return diag.Errorf("the option %s has the wrong type", name).WithHint("write %s = %s", name, spec.example)
		}
		*spec.destination = value
	}
	return nil
}

// isConvertible reports whether value is valid as kind. Any table is a Map, and an empty one is also a List.
func isConvertible(value lua.Field, kind lua.Kind) bool {
	if !isTable(value) || value.Kind == kind {
		return value.Kind == kind
	}
	return kind == lua.Map || kind == lua.List && len(value.Nested.Values) == 0
}

func newUnknownNameError(category, name string, validNames []string) error {
	if closestName := diag.FindClosestName(name, validNames); closestName != "" {
		return diag.Errorf("there is no %s %q", category, name).WithHint("did you mean %q?", closestName)
	}
	return diag.Errorf("there is no %s %q", category, name).WithHint("use one of %q", validNames)
}
