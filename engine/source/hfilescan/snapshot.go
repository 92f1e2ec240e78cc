package hfilescan

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/hbase/visibility"
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua/diag"
)

const (
	snapshotScheme = "snapshot:"
	snapshotsDir   = ".hbase-snapshot"
)

type snapshotSource struct {
	baseSource
	rootDir func(context.Context) (string, error)
}

// NewSnapshots returns the Source for snapshot:NAME, which is under HBase's root directory, and for snapshot:ROOT/NAME.
// It calls rootDir only for the first form.
func NewSnapshots(fsys vfs.FS, rootDir func(context.Context) (string, error), options source.Options) source.Source {
	return &snapshotSource{newBaseSource(fsys, options), rootDir}
}

func (s *snapshotSource) Plan(ctx context.Context, inputs []string) (splits []source.Split, err error) {
	if s.optionsErr != nil {
		return nil, s.optionsErr
	}
	for _, input := range inputs {
		newSplits, err := s.planSnapshot(ctx, input)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", input, err)
		}
		splits = append(splits, newSplits...)
	}
	return splits, nil
}

func (s *snapshotSource) planSnapshot(ctx context.Context, input string) (splits []source.Split, err error) {
	snapshotManifest, err := s.readManifest(ctx, strings.TrimPrefix(input, snapshotScheme))
	if err != nil {
		return nil, err
	}
	families, err := s.selectFamilies(snapshotManifest.table)
	if err != nil {
		return nil, err
	}
	if err := sortRegions(snapshotManifest.regions); err != nil {
		return nil, err
	}
	version := hashFiles(snapshotManifest.regions...)
	regions := slices.DeleteFunc(
		snapshotManifest.regions,
		func(r *region) bool { return !overlapsRanges(s.selection.Ranges, r.Bounds) },
	)
	for _, r := range regions {
		r.Families = families
		r.Files = slices.DeleteFunc(
			r.Files,
			func(f *storeFile) bool {
				return snapshotManifest.table.Family(f.Family) == nil || !s.selection.ReadsFamily(f.Family)
			},
		)
	}
	splitBytes, err := s.readAllMetadata(ctx, regions)
	if err != nil {
		return nil, err
	}
	for _, r := range regions {
		newSplits, err := s.splitRegion(r, source.Split{Input: input, Name: input, Version: version}, splitBytes)
		if err != nil {
			return nil, err
		}
		splits = append(splits, newSplits...)
	}
	return splits, nil
}

// isJobClusterSnapshot reports whether input has the form snapshot:NAME, which the job's own cluster resolves.
func isJobClusterSnapshot(input string) bool {
	return strings.HasPrefix(input, snapshotScheme) && !strings.Contains(input, "/")
}

// resolveLocation parses location, which is NAME, ROOT/NAME or the snapshot's directory.
func (s *snapshotSource) resolveLocation(ctx context.Context, location string) (root, name string, err error) {
	location = strings.TrimSuffix(location, "/")
	if slash := strings.LastIndexByte(location, '/'); slash >= 0 {
		return strings.TrimSuffix(location[:slash], "/"+snapshotsDir) + "/", location[slash+1:], nil
	}
	if location == "" {
		return "", "", diag.Errorf("the snapshot name is empty").WithHint("write snapshot:NAME")
	}
	if root, err = s.rootDir(ctx); err != nil {
		err = diag.Wrap(err).
			WithHint("name HBase's root directory too, as in snapshot:hdfs://HOST:PORT/hbase/%s", location)
	}
	return root, location, err
}

func (s *snapshotSource) readManifest(ctx context.Context, location string) (*manifest, error) {
	root, name, err := s.resolveLocation(ctx, location)
	if err != nil {
		return nil, err
	}
	file, err := s.fsys.Open(vfs.Join(root, snapshotsDir, name, "data.manifest"))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, s.newNotFoundError(vfs.Join(root, snapshotsDir), name)
	case errors.Is(err, fs.ErrPermission):
		return nil, diag.Wrap(err).
			WithHint("run as a user who may read HBase's files, or scan the live table with hbase:TABLE")
	case err != nil:
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(file)
	if err != nil {
		return nil, err
	}
	snapshotManifest, err := parseManifest(root, data)
	if err != nil {
		return nil, diag.Errorf("data.manifest is corrupt: %w", err).
			WithHint("take the snapshot again")
	}
	return snapshotManifest, nil
}

func (s *snapshotSource) newNotFoundError(dir, name string) error {
	entries, _ := s.fsys.List(dir) // an error is ignored, since entries only supply the hint
	var names []string
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	switch {
	case slices.Contains(names, name):
		return diag.Errorf("data.manifest is missing: the snapshot is incomplete or in the format of HBase 0.98").
			WithHint("take the snapshot again")
	case len(names) > 0:
		return diag.Errorf("there is no such snapshot in %s", dir).
			WithHint("use one of %s", formatNameList(names))
	}
	return diag.Errorf("there are no snapshots in %s", dir).
		WithHint("in the HBase shell, run: snapshot 'TABLE', 'NAME'")
}

// selectFamilies returns the selected families, or an error if one requires a region server.
func (s *snapshotSource) selectFamilies(descriptor *hbase.Table) (families []visibility.Family, err error) {
	for _, name := range s.selection.Families() {
		if descriptor.Family(name) == nil {
			return nil, hbase.NewMissingFamilyError(descriptor.Name, name, descriptor.FamilyNames())
		}
	}
	for _, f := range descriptor.Families {
		var unsupportedFeature string
		switch {
		case !s.selection.ReadsFamily(f.Name):
			continue
		case f.Encrypted:
			unsupportedFeature = "is encrypted"
		case f.MOB:
			unsupportedFeature = "is a MOB family"
		case f.NewVersionBehavior && (!s.options.Raw || s.options.CopiesCells):
			unsupportedFeature = "has NEW_VERSION_BEHAVIOR"
		default:
			families = append(families, f.VisibilitySettings())
			continue
		}
		return nil, diag.Errorf("the family %q %s, so only a region server can read it", f.Name, unsupportedFeature).
			WithHint("scan hbase:%s, or name only other families in `columns`", descriptor.Name)
	}
	return families, nil
}

// sortRegions sorts regions by start key, and returns an error if they have a gap or an overlap.
func sortRegions(regions []*region) error {
	slices.SortFunc(regions, func(a, b *region) int { return bytes.Compare(a.Bounds.Start, b.Bounds.Start) })
	var coveredUntil []byte
	for i, r := range regions {
		if !bytes.Equal(r.Bounds.Start, coveredUntil) || i > 0 && len(coveredUntil) == 0 {
			break
		}
		coveredUntil = r.Bounds.Stop
		if len(coveredUntil) == 0 && i == len(regions)-1 {
			return nil
		}
	}
	return diag.Errorf(`the snapshot's regions have a gap or overlap at the row "%s"`, hfile.Escape(coveredUntil)).
		WithHint("take the snapshot again")
}
