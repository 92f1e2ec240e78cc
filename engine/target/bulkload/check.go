package bulkload

import (
	"context"
	"slices"

	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/lua/diag"
)

// CheckOptions describes how a job uses a table.
type CheckOptions struct {
	Families     []string // the families that receive files; empty if unknown
	Unreplicated bool     // allows a load that replication peers will not receive
	NoLoad       bool     // the HFiles are written but not loaded
}

// CheckTable returns an error if a load into the table name would fail or be unsafe. It modifies nothing.
func CheckTable(ctx context.Context, c Cluster, name hbase.TableName, options CheckOptions) error {
	client, err := c.ConnectHBase(ctx)
	if err != nil {
		return err
	}
	if err := client.CheckEnabled(ctx, name); err != nil {
		return err
	}
	table, err := client.DescribeTable(ctx, name) // requires the same grant as a load
	if err != nil {
		return err
	}
	site, _ := c.Site() // cached by ConnectHBase, so it cannot fail
	if site.Is("hbase.replication.bulkload.enabled", "true") {
		options.Unreplicated = true // bulk loads are replicated
	}
	return options.checkDescriptor(table)
}

func (o CheckOptions) checkDescriptor(table *hbase.Table) error {
	if table.ReadOnly && !o.NoLoad {
		return diag.Errorf("table %q is read-only", table.Name).
			WithHint("in the HBase shell, run: alter '%s', READONLY => 'false'", table.Name)
	}
	isLoadable := func(family string) bool { return o.checkFamily(table, family) == nil }
	if len(o.Families) == 0 && !slices.ContainsFunc(table.FamilyNames(), isLoadable) {
		o.Families = table.FamilyNames() // every family fails the check
	}
	for _, family := range o.Families {
		if err := o.checkFamily(table, family); err != nil {
			return err
		}
	}
	return nil
}

func (o CheckOptions) checkFamily(table *hbase.Table, name string) error {
	switch family := table.Family(name); {
	case family == nil:
		return hbase.NewMissingFamilyError(table.Name, name, table.FamilyNames())
	case family.Encrypted:
		return diag.Errorf("family %q of table %q is encrypted, but the HFiles would store its cells in clear text",
			name, table.Name).
			WithHint("use --direct, so that the region servers encrypt them")
	case family.Replicated && !o.Unreplicated && !o.NoLoad:
		return diag.Errorf("family %q of table %q is replicated, but its peers would miss a bulk load: "+
			"hbase.replication.bulkload.enabled is not set", name, table.Name).
			WithHint("use --direct, which is replicated; or give --ignore-replication to load only this cluster")
	}
	return nil
}
