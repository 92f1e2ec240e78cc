package target

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/hferry/hferry/engine/cluster"
	"github.com/hferry/hferry/engine/extsort"
	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/mapper"
	"github.com/hferry/hferry/engine/report"
	"github.com/hferry/hferry/engine/target/stored"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib"
)

// A Table is a table that the job writes to.
type Table struct {
	// Descriptor has only the name until Job.ComputeLayout, if the table does not exist.
	Descriptor *hbase.Table
	// Stored reads the table's cells. It is nil if the table did not exist when the script first referenced it.
	Stored *stored.Table
	Runs   []*extsort.Run
	Report report.Table

	identity  *hbase.TableIdentity // nil until the table exists
	splitKeys [][]byte
}

// Exists reports whether the table existed when the script first referenced it.
func (t *Table) Exists() bool { return t.Stored != nil }

// CatalogOptions configure a Catalog.
type CatalogOptions struct {
	Cluster      *cluster.Cluster
	Target       Target
	Requirements Requirements
	DefaultTable string
	// AllowMissing accepts a table that does not exist.
	AllowMissing bool
	// DeclaredFamilies is the script's output.families.
	DeclaredFamilies map[string]stdlib.FamilyOptions
	MaxTimestamp     int64 // see mapper.Table
}

// A Catalog resolves each table when the script first references it. It is safe for concurrent use.
type Catalog struct {
	options CatalogOptions
	// copiedFamilies has the families of the source tables, and copiesAllFamilies means that no columns are selected.
	copiedFamilies    map[string]hbase.Family
	copiesAllFamilies bool

	mu     sync.Mutex
	tables map[string]*Table
}

// NewCatalog returns a Catalog. If it uses a cluster, the default table is looked up immediately.
func NewCatalog(ctx context.Context, options CatalogOptions) (*Catalog, error) {
	c := &Catalog{options: options, tables: map[string]*Table{}}
	if options.Requirements.UsesCluster {
		if _, err := c.FindTable(ctx, ""); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// SetCopiedFamilies gives new families the settings of the source family with the same name. With copiesAllFamilies, a
// new default table also gets the source families that have no cells.
func (c *Catalog) SetCopiedFamilies(families map[string]hbase.Family, copiesAllFamilies bool) {
	c.copiedFamilies = families
	c.copiesAllFamilies = copiesAllFamilies
}

// FindTable returns the table with the given name, or the default table for "".
func (c *Catalog) FindTable(ctx context.Context, tableName string) (*Table, error) {
	var name hbase.TableName
	tableName = cmp.Or(tableName, c.options.DefaultTable)
	if tableName != "" {
		var err error
		if name, err = hbase.ParseTableName(tableName); err != nil {
			return nil, err
		}
		tableName = name.String()
	}
	requirements := c.options.Requirements
	if !requirements.AllowsUnnamedTable && (tableName == "" || !requirements.UsesCluster) {
		return nil, diag.Errorf("the script writes a cell, but the job has no table or HFile directory").
			WithHint("add --table NS:TABLE or --out DIR")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tables[tableName] == nil {
		table := &Table{Descriptor: &hbase.Table{Name: name}, Report: report.Table{Name: tableName}}
		if requirements.UsesCluster {
			if err := c.fetchDescriptor(ctx, table); err != nil {
				return nil, err
			}
		}
		c.tables[tableName] = table
	}
	return c.tables[tableName], nil
}

func (c *Catalog) fetchDescriptor(ctx context.Context, table *Table) error {
	client, err := c.options.Cluster.HBase(ctx)
	if err != nil {
		return err
	}
	name := table.Descriptor.Name
	if err := client.CheckEnabled(ctx, name); errors.Is(err, hbase.ErrNoTable) && c.options.AllowMissing {
		return nil
	} else if err != nil {
		return err
	}
	if table.Descriptor, err = client.DescribeTable(ctx, name); err != nil {
		return err
	}
	if err := c.options.Target.CheckTable(ctx, c.options.Cluster, table.Descriptor, nil); err != nil {
		return err
	}
	table.Stored = &stored.Table{Connect: c.options.Cluster.HBase, Name: name}
	if !c.options.Requirements.ModifiesTables {
		return nil
	}
	identity, err := client.GetTableIdentity(ctx, name)
	table.identity = &identity
	return err
}

// ResolveTable is FindTable for the map stage.
func (c *Catalog) ResolveTable(ctx context.Context, name string) (*mapper.Table, error) {
	table, err := c.FindTable(ctx, name)
	if err != nil {
		return nil, err
	}
	schema := &mapper.Table{Name: table.Report.Name, Exists: table.Exists(), MaxTimestamp: c.options.MaxTimestamp}
	addFamily := func(name string, ttlSeconds int) {
		schema.Families = append(schema.Families, mapper.Family{Name: name, TTL: int64(ttlSeconds) * 1000})
	}
	for _, family := range table.Descriptor.Families {
		addFamily(family.Name, family.TTL)
	}
	if !table.Exists() {
		for _, name := range slices.Sorted(maps.Keys(c.options.DeclaredFamilies)) {
			addFamily(name, c.options.DeclaredFamilies[name].TTL)
		}
	}
	if placeholder := c.options.Requirements.PlaceholderFamily; placeholder != "" && len(schema.Families) == 0 {
		addFamily(placeholder, 0)
	}
	return schema, nil
}

// AssignRuns sets the Runs of each table, and returns the tables that have runs, sorted by name.
func (c *Catalog) AssignRuns(ctx context.Context, runs []*extsort.Run) ([]*Table, error) {
	byTable := extsort.GroupByTable(runs)
	var tables []*Table
	for _, name := range slices.Sorted(maps.Keys(byTable)) {
		table, err := c.FindTable(ctx, name)
		if err != nil {
			return nil, err
		}
		table.Runs = byTable[name]
		tables = append(tables, table)
	}
	if len(tables) > 1 && byTable[""] != nil {
		return nil, diag.Errorf("some cells name table %q, and others name none", tables[1].Report.Name).
			WithHint("set output.table in the script")
	}
	return tables, nil
}
