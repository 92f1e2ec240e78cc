package lua

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hferry/hferry/lua/diag"
)

// Find returns the index of the named column, by the same rules as row[name]. The error's hint suggests a name.
func (h *Header) Find(name string) (int, error) {
	names := newColumnNames(h)
	if i := names.findIndex(name); i >= 0 {
		return i, nil
	}
	return 0, names.newLookupError(name)
}

// columnNames indexes a Header's columns by exact name, and then ignoring case and surrounding spaces.
type columnNames struct {
	header         *Header
	exact, folded  map[string]int // column index, or columnAmbiguous
	trimmed        []string
	duplicateIndex int // index of a column that repeats an earlier trimmed name, or 0
}

const columnNotFound, columnAmbiguous = -1, -2

func (vm *VM) getColumnNames(header *Header) *columnNames {
	if vm.lastNames != nil && vm.lastNames.header == header {
		return vm.lastNames
	}
	const maxHeaders = 16
	names := vm.headers[header]
	if names == nil {
		if vm.headers == nil || len(vm.headers) == maxHeaders {
			vm.headers = map[*Header]*columnNames{}
		}
		names = newColumnNames(header)
		vm.headers[header] = names
	}
	vm.lastNames = names
	return names
}

func newColumnNames(header *Header) *columnNames {
	c := &columnNames{header: header, exact: map[string]int{}, folded: map[string]int{}}
	addName := func(index map[string]int, name string, i int) {
		if _, exists := index[name]; exists {
			i = columnAmbiguous
		}
		index[name] = i
	}
	trimmed := map[string]int{}
	for i, name := range header.Names {
		addName(c.exact, name, i)
		addName(c.folded, diag.NormalizeName(name), i)
		name = strings.Clone(strings.TrimSpace(name))
		addName(trimmed, name, i)
		if trimmed[name] == columnAmbiguous {
			c.duplicateIndex = i
		}
		c.trimmed = append(c.trimmed, name)
	}
	return c
}

func (c *columnNames) findIndex(name string) int {
	i, ok := c.exact[name]
	if ok {
		return i
	}
	if i, ok = c.folded[diag.NormalizeName(name)]; !ok {
		return columnNotFound
	}
	if len(c.exact) < 4*len(c.trimmed) {
		c.exact[strings.Clone(name)] = i
	}
	return i
}

// getDistinctNames returns the trimmed names, or nil if there are duplicates.
func (c *columnNames) getDistinctNames() []string {
	if c.duplicateIndex > 0 {
		return nil
	}
	return c.trimmed
}

func (c *columnNames) newDuplicateError() error {
	return c.newAmbiguityError(c.trimmed[c.duplicateIndex])
}

func (c *columnNames) newAmbiguityError(name string) error {
	var indexExpressions []string
	for i, otherName := range c.trimmed {
		if diag.NormalizeName(otherName) == diag.NormalizeName(name) && len(indexExpressions) < 5 {
			indexExpressions = append(indexExpressions, fmt.Sprintf("row[%d]", i+1))
		}
	}
	return diag.Errorf("more than one column is named %s", Quote(name)).
		WithHint("read %s, or list all column names in `input.columns`, with `header = true`",
			strings.Join(indexExpressions, " or "))
}

// newLookupError returns the error for a name that is missing or ambiguous.
func (c *columnNames) newLookupError(name string) error {
	const maxListedNames = 20
	if c.findIndex(name) == columnAmbiguous {
		return c.newAmbiguityError(name)
	}
	if closestName := diag.FindClosestName(name, c.trimmed); closestName != "" {
		return diag.Errorf("the input has no column %s", Quote(name)).
			WithHint("did you mean %s?", Quote(closestName))
	}
	listedNames := slices.Clone(c.trimmed[:min(maxListedNames, len(c.trimmed))])
	for i := range listedNames {
		listedNames[i] = Quote(listedNames[i])
	}
	if len(c.trimmed) > maxListedNames {
		listedNames = append(listedNames, "...")
	}
	return diag.Errorf("the input has no column %s", Quote(name)).
		WithHint("use one of its columns: %s", strings.Join(listedNames, ", "))
}
