package target

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/hferry/hferry/engine/executor"
	"github.com/hferry/hferry/engine/extsort"
	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/report"
	"github.com/hferry/hferry/engine/write"
	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua/diag"
)

const (
	// defaultMaxFileSize is HBase's default for hbase.hregion.max.filesize.
	defaultMaxFileSize = 10 << 30
	// newRegionBytes is the amount of sorted data per region of a new table, well below the size at which it splits.
	newRegionBytes = 2 << 30
)

// PartitionIntoFiles returns partitions that write the HFiles of tables under directory, or discard them if it is "".
func (j *Job) PartitionIntoFiles(ctx context.Context, tables []*Table, directory string) ([]executor.Partition, error) {
	var partitions []executor.Partition
	for _, table := range tables {
		layout, err := j.ComputeLayout(ctx, table)
		if err != nil {
			return nil, err
		}
		spec := &executor.FileSpec{Directory: directory, Subdirectory: GetSubdirectory(table, tables), Layout: layout}
		partitions = append(partitions, executor.Partition{Runs: table.Runs, Files: spec})
	}
	j.Observer.Stage("write", j.Report.EstimateMergedCells())
	return partitions, nil
}

// GetSubdirectory returns the directory of table's families, relative to that of a job that writes tables.
func GetSubdirectory(table *Table, tables []*Table) string {
	if len(tables) == 1 {
		return ""
	}
	return table.Descriptor.Name.Namespace + "/" + table.Descriptor.Name.Name
}

// ReportFiles adds tables, and the sizes of their files in merged, to the report.
func (j *Job) ReportFiles(tables []*Table, merged executor.MergeResult) {
	for i, table := range tables {
		for _, key := range slices.Concat([][]byte{nil}, table.splitKeys) {
			table.Report.Regions = append(table.Report.Regions, report.Region{Start: key})
		}
		layout := write.Layout{SplitKeys: table.splitKeys}
		for _, file := range merged.Files[i] {
			table.Report.Regions[layout.FindRegion(file.FirstRow)].Bytes += file.Bytes
			j.Report.Files++
			j.Report.Bytes += file.Bytes
		}
		j.Report.Tables = append(j.Report.Tables, &table.Report)
	}
}

// ComputeLayout checks the families that have cells, and returns the current regions and the HFile settings of table.
// It completes the descriptor of a table that does not exist.
func (j *Job) ComputeLayout(ctx context.Context, table *Table) (*write.Layout, error) {
	var regions []hbase.Region
	var err error
	layout := &write.Layout{}
	if table.Exists() {
		layout.Table = table.Descriptor.Name
		regions, err = j.fetchRegions(ctx, table)
	} else {
		err = j.defineNewTable(ctx, table)
	}
	if err != nil {
		return nil, err
	}
	layout.SplitKeys = table.splitKeys
	layout.MaxFileSize = table.Descriptor.MaxFileSize
	if j.Catalog.options.Requirements.UsesCluster {
		site, _ := j.Cluster.Site() // cached at connection, so it cannot fail
		layout.ApplyStoreSettings(site, table.Descriptor, regions)
		layout.Families = ChooseWriterOptions(j.Cluster, table.Descriptor, j.Observer)
	} else {
		layout.Families = parseWriterOptions(table.Descriptor.Families)
	}
	for name, hasTags := range extsort.ListFamilies(table.Runs) {
		options := layout.Families[name]
		options.Tags = hasTags
		options.Created = j.Time.Clock
		layout.Families[name] = options
	}
	return layout, nil
}

func (j *Job) fetchRegions(ctx context.Context, table *Table) ([]hbase.Region, error) {
	families := slices.Sorted(maps.Keys(extsort.ListFamilies(table.Runs)))
	if err := j.Catalog.options.Target.CheckTable(ctx, j.Cluster, table.Descriptor, families); err != nil {
		return nil, err
	}
	client, err := j.Cluster.HBase(ctx)
	if err != nil {
		return nil, err
	}
	regions, err := client.ListRegions(ctx, table.Descriptor.Name)
	if err != nil {
		return nil, err
	}
	table.splitKeys = nil
	for _, region := range regions[1:] {
		table.splitKeys = append(table.splitKeys, region.Start)
	}
	return regions, nil
}

// defineNewTable sets the families and the split keys of a table that does not exist.
func (j *Job) defineNewTable(ctx context.Context, table *Table) error {
	catalog := j.Catalog
	names := slices.Collect(maps.Keys(extsort.ListFamilies(table.Runs)))
	names = slices.AppendSeq(names, maps.Keys(catalog.options.DeclaredFamilies))
	if defaultTable, _ := catalog.FindTable(ctx, ""); table == defaultTable && catalog.copiesAllFamilies {
		names = slices.AppendSeq(names, maps.Keys(catalog.copiedFamilies))
	}
	slices.Sort(names)
	table.Descriptor.Families = nil
	table.Descriptor.MaxFileSize = defaultMaxFileSize
	for _, name := range slices.Compact(names) {
		family := j.defineNewFamily(name)
		if family.Encrypted && !j.Options.Direct {
			return diag.Errorf("the copied family %q is encrypted, and hferry's HFiles would hold its cells "+
				"unencrypted", name).
				WithHint("use --direct, so that the region servers encrypt them")
		}
		table.Descriptor.Families = append(table.Descriptor.Families, family)
	}
	table.splitKeys = j.Options.Splits
	if j.Options.Create && j.Options.Splits == nil {
		regionCount := cmp.Or(j.Options.Regions, int(extsort.SumSizes(table.Runs)/newRegionBytes)+1)
		table.splitKeys = extsort.ComputeSplitKeys(table.Runs, regionCount)
	}
	return nil
}

// defineNewFamily takes each setting from the flags, else from output.families, else from the copied family.
func (j *Job) defineNewFamily(name string) hbase.Family {
	flags := j.Options.Family
	declared := j.Catalog.options.DeclaredFamilies[name]
	copied := j.Catalog.copiedFamilies[name]
	family := copied.CopyForNewTable(name)
	if flags.Compression != "" || declared.Compression != "" {
		family.RemoveCompactionCodecs()
	}
	family.Compression = cmp.Or(flags.Compression, declared.Compression, family.Compression)
	family.Encoding = cmp.Or(flags.Encoding, declared.Encoding, family.Encoding)
	family.Bloom = cmp.Or(flags.Bloom, declared.Bloom, family.Bloom, "ROW")
	family.BlockSize = cmp.Or(declared.BlockSize, family.BlockSize)
	family.Versions = cmp.Or(declared.Versions, family.Versions)
	family.TTL = cmp.Or(declared.TTL, family.TTL)
	family.MinVersions = min(family.MinVersions, family.Versions)
	return family
}

// parseWriterOptions is ChooseWriterOptions without a cluster. The flags and the script have validated the names.
func parseWriterOptions(families []hbase.Family) map[string]hfile.WriterOptions {
	byFamily := map[string]hfile.WriterOptions{}
	for _, family := range families {
		options := hfile.WriterOptions{BlockSize: family.BlockSize}
		options.Codec, _ = hfile.ParseCodec(family.Compression)
		options.Encoding, _ = hfile.ParseEncoding(family.Encoding)
		options.Bloom, _ = hfile.ParseBloom(family.Bloom)
		byFamily[family.Name] = options
	}
	return byFamily
}
