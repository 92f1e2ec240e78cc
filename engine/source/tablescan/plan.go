package tablescan

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/hbase/filter"
	"github.com/hferry/hferry/engine/hbase/visibility"
	"github.com/hferry/hferry/engine/source"
)

// labelsTable exists on a cluster that runs HBase's VisibilityController.
var labelsTable = hbase.TableName{Namespace: "hbase", Name: "labels"}

// A splitDetail is the Detail of a Split.
type splitDetail struct {
	Start      []byte           `json:"start,omitempty"`
	Stop       []byte           `json:"stop,omitempty"`
	Generation hbase.Generation `json:"generation"`
	// LocalLabels indicates that the table is on the job's own cluster.
	LocalLabels bool `json:"local_labels,omitzero"`
	// SingleVersion indicates that every family keeps one version, so the servers' value filters test only the newest.
	SingleVersion bool `json:"single_version,omitzero"`
	// RawCopyFamilies is set if a copy reads one raw scan, to which the client applies these settings.
	RawCopyFamilies []visibility.Family `json:"raw_copy_families,omitempty"`
	// MarkerlessFamilies lists the families whose delete markers are not copied.
	MarkerlessFamilies []string `json:"markerless_families,omitempty"`
}

func (r *tableSource) Plan(ctx context.Context, inputs []string) (splits []source.Split, err error) {
	for _, input := range inputs {
		inputSplits, err := r.planInput(ctx, input)
		if err != nil {
			return nil, err
		}
		splits = append(splits, inputSplits...)
	}
	return splits, nil
}

func (r *tableSource) planInput(ctx context.Context, input string) (splits []source.Split, err error) {
	zookeeper, table, err := ParseArgument(input)
	if err != nil {
		return nil, err
	}
	selection, err := r.selection()
	if err != nil {
		return nil, err
	}
	client, err := r.connect(ctx, zookeeper)
	if err != nil {
		return nil, err
	}
	var detail splitDetail
	mayHaveLabels := r.options.CopiesCells && !errors.Is(client.CheckEnabled(ctx, labelsTable), hbase.ErrNoTable)
	if zookeeper == "" || mayHaveLabels {
		detail.LocalLabels, _ = isJobCluster(ctx, r.connect, zookeeper) // fails for an export: no target cluster
	}
	if detail.Generation, err = client.GetGeneration(ctx, table); err != nil {
		return nil, err
	}
	regions, err := client.ListRegions(ctx, table)
	if err != nil {
		return nil, err
	}
	if err := client.CheckFamilies(ctx, table, selection.Families()); err != nil {
		return nil, err
	}
	if err := detail.applyDescriptor(ctx, client, table, selection, mayHaveLabels); err != nil {
		return nil, err
	}
	if selection, err = r.getSelection(&detail); err != nil {
		return nil, err
	}
	if _, err := selection.NewPostScanEvaluator(); err != nil {
		return nil, err
	}
	for _, region := range regions {
		if len(selection.Ranges.ClipTo(hbase.KeyRange{Start: region.Start, Stop: region.End})) == 0 {
			continue
		}
		detail.Start = region.Start
		detail.Stop = region.End
		encoded, err := json.Marshal(detail)
		if err != nil {
			return nil, err
		}
		splits = append(splits, source.Split{Input: input, Name: input, Version: source.LiveVersion, Detail: encoded})
	}
	return splits, nil
}

// applyDescriptor sets the fields that depend on the families' settings. Their zero values need no descriptor, which
// HBase denies to a user with only READ permission.
func (d *splitDetail) applyDescriptor(
	ctx context.Context, client *hbase.Client, table hbase.TableName, selection *filter.Selection, mayHaveLabels bool,
) error {
	if !selection.CopiesMarkers() && !selection.TestsNewestValue() {
		return nil
	}
	descriptor, err := client.DescribeTable(ctx, table)
	if errors.Is(err, hbase.ErrDenied) || errors.Is(err, hbase.ErrNoTable) { // Ranger omits a denied descriptor
		return nil
	} else if err != nil {
		return err
	}
	families := slices.DeleteFunc(
		descriptor.Families,
		func(family hbase.Family) bool { return !selection.ReadsFamily(family.Name) },
	)
	d.SingleVersion = selection.TestsNewestValue() &&
		!slices.ContainsFunc(families, func(family hbase.Family) bool { return family.Versions > 1 })

	var settings []visibility.Family
	var newBehaviorFamilies []string
	for _, family := range families {
		settings = append(settings, family.VisibilitySettings())
		if family.NewVersionBehavior {
			newBehaviorFamilies = append(newBehaviorFamilies, family.Name)
		}
	}
	switch {
	case !selection.CopiesHistory():
		// Such a marker may cover a visible cell that this copy does not select, but an earlier copy did.
		d.MarkerlessFamilies = newBehaviorFamilies
	case len(newBehaviorFamilies) == 0 && !mayHaveLabels:
		// VisibilityController's filter counts markers as versions, so there a raw scan omits visible cells.
		d.RawCopyFamilies = settings
	}
	return nil
}
