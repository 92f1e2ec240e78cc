package engine

import (
	"maps"
	"slices"
	"strings"

	"github.com/hferry/hferry/engine/fingerprint"
	"github.com/hferry/hferry/engine/input"
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib"
)

// listPlainArguments returns the job's input arguments without their NAME= prefixes.
func (p *planner) listPlainArguments() []string {
	return input.RemoveNames(p.job.Inputs, p.process.Mapper.VM.Inputs)
}

// checkInputFlags returns an error if an input flag is given and every input is named, since a flag applies only to
// the unnamed input.
func (p *planner) checkInputFlags() error {
	inputs := p.process.Mapper.VM.Inputs
	if _, hasUnnamed := inputs[""]; hasUnnamed {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(inputs)) {
		flags := fingerprint.EncodeInputFlags(inputs[name].Settings, p.job.InputFlags)
		delete(flags, "sequential")
		if len(flags) > 0 {
			flag := slices.Min(slices.Collect(maps.Keys(flags)))
			if strings.HasSuffix(flag, "-escapes") { // --escapes is stored under three names
				flag = "escapes"
			}
			return diag.Usagef("--%s does not apply to named inputs", flag).
				WithHint("set it in the script, as in inputs = { %s = { ... } }; a value may come from param()", name)
		}
	}
	return nil
}

// buildNamedInputs returns the script's named inputs, with the flags applied to the unnamed one.
func (p *planner) buildNamedInputs() map[string]stdlib.NamedInput {
	inputs := maps.Clone(p.process.Mapper.VM.Inputs)
	if unnamed, ok := inputs[""]; ok {
		p.job.InputFlags(&unnamed.Settings)
		inputs[""] = unnamed
	}
	return inputs
}

// readsAllColumns reports whether no table among splits is restricted by `columns`.
func (p *planner) readsAllColumns(options source.Options, splits []source.Split) bool {
	return len(options.Columns) == 0 && !slices.ContainsFunc(splits, func(split source.Split) bool {
		return p.inputs.HasCells(split.Input) && len(options.SelectInput(split.InputName).Columns) > 0
	})
}
