package input

import (
	"maps"
	"slices"
	"strings"

	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib"
)

// cutName splits NAME=ARGUMENT if inputs has NAME. Otherwise name is empty, and argument is the whole text.
func cutName(text string, inputs map[string]stdlib.NamedInput) (name, argument string) {
	name, argument, hasSeparator := strings.Cut(text, "=")
	if _, isDeclared := inputs[name]; hasSeparator && isDeclared && name != "" {
		return name, argument
	}
	return "", text
}

// RemoveNames returns arguments without the NAME= prefixes that inputs declares.
func RemoveNames(arguments []string, inputs map[string]stdlib.NamedInput) (unprefixedArguments []string) {
	for _, text := range arguments {
		_, argument := cutName(text, inputs)
		unprefixedArguments = append(unprefixedArguments, argument)
	}
	return unprefixedArguments
}

// checkNames returns an error unless every argument belongs to one of inputs, and every input has an argument. Rejected
// rows have their own names, so a replay needs no prefix and may omit inputs.
func (r *Registry) checkNames(arguments []string, inputs map[string]stdlib.NamedInput) error {
	missingInputs := maps.Clone(inputs)
	isReplay := false
	for _, text := range arguments {
		name, argument := cutName(text, inputs)
		_, isDeclared := inputs[name]
		switch {
		case name != "" && argument == "":
			return diag.Usagef("%s: the path is empty", text).WithHint("write %s=PATH, without spaces", name)
		case r.FindProvider(argument).IsReplay():
			isReplay = true
		case !isDeclared:
			return newUnnamedArgumentError(text, inputs)
		}
		delete(missingInputs, name)
	}
	if isReplay || len(missingInputs) == 0 {
		return nil
	}
	name := slices.Max(slices.Collect(maps.Keys(missingInputs)))
	if name == "" {
		return diag.Usagef("the script sets `input`, which applies to arguments without a name, but there is none").
			WithHint("move its settings into each entry of `inputs`")
	}
	return diag.Usagef("the script's input %q has no argument", name).WithHint("add %s=PATH", name)
}

func newUnnamedArgumentError(argument string, inputs map[string]stdlib.NamedInput) error {
	names := slices.Sorted(maps.Keys(inputs))
	err := diag.Usagef("%s: the argument does not start with one of the script's inputs: %s=", argument,
		strings.Join(names, "=, "))
	if prefix, rest, hasSeparator := strings.Cut(argument, "="); hasSeparator {
		if closestName := diag.FindClosestName(prefix, names); closestName != "" {
			return err.WithHint("did you mean %s=%s?", closestName, rest)
		}
	}
	return err.WithHint("write NAME=%s; each argument needs its own prefix", argument).
		WithHint("add `input = {}` to the script, so that map gets these rows with a nil input_name")
}
