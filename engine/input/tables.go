package input

import (
	"context"
	"fmt"
	"slices"

	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/source"
)

// ReadFamilies returns the column families of the arguments that have a table descriptor. If two families have the
// same name, that of the earlier argument is returned.
func (r *Registry) ReadFamilies(ctx context.Context, arguments []string) (map[string]hbase.Family, error) {
	families := map[string]hbase.Family{}
	for _, argument := range slices.Backward(arguments) {
		provider := r.FindProvider(argument)
		if provider.DescribeTable == nil {
			continue
		}
		descriptor, err := provider.DescribeTable(ctx, r.Environment, argument)
		if err != nil {
			return nil, fmt.Errorf("%s: reading the table descriptor: %w", argument, err)
		}
		for _, family := range descriptor.Families {
			families[family.Name] = family
		}
	}
	return families, nil
}

// GetLiveTableName returns the name of the live table that argument reads, or "" if it reads none.
func (r *Registry) GetLiveTableName(argument string) string {
	liveTable := r.FindProvider(argument).LiveTable
	if liveTable == nil {
		return ""
	}
	name, err := liveTable.ParseName(argument)
	if err != nil {
		return ""
	}
	return name.String()
}

// NamesAnyTable reports whether one of arguments reads one of tableNames on the job's cluster.
func (r *Registry) NamesAnyTable(ctx context.Context, arguments, tableNames []string) (bool, error) {
	for _, argument := range arguments {
		inputTable := r.GetLiveTableName(argument)
		isInputTable := func(text string) bool {
			name, err := hbase.ParseTableName(text)
			return err == nil && name.String() == inputTable
		}
		if !slices.ContainsFunc(tableNames, isInputTable) {
			continue
		}
		isSame, err := r.FindProvider(argument).LiveTable.IsOnJobCluster(ctx, r.Environment, argument)
		if isSame || err != nil {
			return isSame, err
		}
	}
	return false, nil
}

// ResolveTable converts the first parameter of get to an argument. table is either an argument that has cells, or a
// plain table name, which belongs to the first provider of live tables.
func (r *Registry) ResolveTable(table string) (argument string, provider *source.Provider) {
	provider = r.FindProvider(table)
	if provider.HasCells {
		return table, provider
	}
	hasLiveTable := func(candidate *source.Provider) bool { return candidate.LiveTable != nil }
	provider = r.providers[slices.IndexFunc(r.providers, hasLiveTable)]
	return provider.Prefix + table, provider
}
