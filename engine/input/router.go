package input

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/lua/diag"
)

// A route identifies the Source that reads an argument.
type route struct {
	inputName string
	provider  *source.Provider
}

// A router is the Source that delegates each argument and each Split to the Source of its route.
type router struct {
	registry *Registry
	options  source.Options
	// remainingRows has an entry for each named input if options.MaxRowsPerInput is set.
	remainingRows map[string]*atomic.Int64

	mu      sync.Mutex
	sources map[route]source.Source
}

// Open returns a Source that accepts the arguments of every provider, with the NAME= prefixes of options.NamedInputs.
func (r *Registry) Open(options source.Options) source.Source {
	remainingRows := map[string]*atomic.Int64{}
	if options.NamedInputs != nil && options.MaxRowsPerInput > 0 {
		for _, name := range append(slices.Collect(maps.Keys(options.NamedInputs)), "") {
			remainingRows[name] = new(atomic.Int64)
			remainingRows[name].Store(options.MaxRowsPerInput)
		}
	}
	return &router{registry: r, options: options, remainingRows: remainingRows, sources: map[route]source.Source{}}
}

func (r *router) findRoute(text string) route {
	name, argument := cutName(text, r.options.NamedInputs)
	return route{name, r.registry.FindProvider(argument)}
}

func (r *router) findSplitRoute(split source.Split) route {
	return route{split.InputName, r.registry.FindProvider(split.Input)}
}

func (r *router) getSource(key route) source.Source {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sources[key] == nil {
		r.sources[key] = key.provider.New(r.registry.Environment, r.options.SelectInput(key.inputName))
	}
	return r.sources[key]
}

// checkSelection returns an error if the settings of an input select rows and none of its arguments accepts that, since
// the job would then process every row.
func (r *router) checkSelection(arguments []string) error {
	isAccepted := map[string]bool{}
	for _, argument := range arguments {
		key := r.findRoute(argument)
		isAccepted[key.inputName] = isAccepted[key.inputName] || key.provider.AcceptsSelection
	}
	for name, accepted := range isAccepted {
		inputOptions := r.options.SelectInput(name)
		selectsKeys := len(inputOptions.Start)+len(inputOptions.Stop)+len(inputOptions.Prefix) > 0 ||
			inputOptions.Prefixes != nil
		if accepted || !selectsKeys && inputOptions.Filter == "" && inputOptions.TimeRange == nil {
			continue
		}
		err := diag.Errorf("start, stop, prefix, prefixes, time_range and filter apply only to tables, but the " +
			"input is files").
			WithHint("omit them, and test each row in map, or with scan's --where")
		if name != "" {
			err.Location = "inputs." + name
		}
		return err
	}
	return nil
}

func (r *router) checkArguments(arguments []string) error {
	if r.options.NamedInputs != nil {
		if err := r.registry.checkNames(arguments, r.options.NamedInputs); err != nil {
			return err
		}
	}
	unprefixedArguments := RemoveNames(arguments, r.options.NamedInputs)
	stdinIndex := slices.Index(unprefixedArguments, "-")
	if stdinIndex >= 0 &&
		slices.Contains(unprefixedArguments[stdinIndex+1:], "-") {
		return diag.Errorf("standard input can be read only once").WithHint("give - once")
	}
	return r.checkSelection(arguments)
}

// Plan passes consecutive arguments of one route to a single call, because several hfiles: are read as one table.
func (r *router) Plan(ctx context.Context, arguments []string) ([]source.Split, error) {
	if err := r.checkArguments(arguments); err != nil {
		return nil, err
	}
	var splits []source.Split
	for len(arguments) > 0 {
		key := r.findRoute(arguments[0])
		groupSize := 1
		for groupSize < len(arguments) && r.findRoute(arguments[groupSize]) == key {
			groupSize++
		}
		groupSplits, err := r.getSource(key).Plan(ctx, RemoveNames(arguments[:groupSize], r.options.NamedInputs))
		if err != nil {
			return nil, err
		}
		splits = append(splits, setInputName(groupSplits, key.inputName)...)
		arguments = arguments[groupSize:]
	}
	return splits, nil
}

func setInputName(splits []source.Split, name string) []source.Split {
	for i := range splits {
		splits[i].InputName = name
	}
	return splits
}

func (r *router) Read(ctx context.Context, split source.Split, yield func(source.Batch) error) error {
	key := r.findSplitRoute(split)
	remainingRows := r.remainingRows[key.inputName]
	return ignoreRowLimit(r.getSource(key).Read(ctx, split, func(batch source.Batch) error {
		if key.inputName != "" && !key.provider.IsReplay() { // a replayed row already has its InputName and seed
			batch = namedBatch{wrappedBatch{batch}, key.inputName}
		}
		switch {
		case remainingRows == nil:
			return yield(batch)
		case remainingRows.Load() <= 0:
			return errRowLimit
		}
		return yield(limitedBatch{wrappedBatch{batch}, remainingRows})
	}))
}

// Divide implements source.Divider.
func (r *router) Divide(ctx context.Context, split source.Split) ([]source.Split, error) {
	dividedSplits, err := source.DivideSplit(ctx, r.getSource(r.findSplitRoute(split)), split)
	return setInputName(dividedSplits, split.InputName), err
}
