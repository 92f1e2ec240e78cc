package hfilescan

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/hferry/hferry/engine/hbase/visibility"
	"github.com/hferry/hferry/engine/hfilelayout"
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/lua/diag"
)

const (
	hfilesScheme = "hfiles:"
	// maxDepth exceeds the depth of every HBase layout, and stops a cycle of symbolic links.
	maxDepth = 10
)

type directorySource struct{ baseSource }

// NewHFiles returns the Source for hfiles:DIR. The inputs of one Plan call form one table, in which a later input
// overrides cells with equal keys. There is no table descriptor, so no version limit applies.
func NewHFiles(fsys vfs.FS, options source.Options) source.Source {
	return &directorySource{newBaseSource(fsys, options)}
}

func (d *directorySource) Plan(ctx context.Context, inputs []string) ([]source.Split, error) {
	if d.optionsErr != nil {
		return nil, d.optionsErr
	}
	tableRegion := &region{}
	for layer, input := range inputs {
		files, err := listTableFiles(d.fsys, input)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			tableRegion.Files = append(
				tableRegion.Files,
				&storeFile{Paths: []string{file.Path}, Size: file.Size, Layer: layer},
			)
		}
	}
	splitBytes, err := d.readAllMetadata(ctx, []*region{tableRegion})
	if err != nil || len(tableRegion.Files) == 0 {
		return nil, err
	}
	version := hashFiles(tableRegion)
	// A selected family without files is not an error, since an empty family has none.
	tableRegion.Files = slices.DeleteFunc(
		tableRegion.Files,
		func(file *storeFile) bool { return !d.selection.ReadsFamily(file.Family) },
	)
	names := map[string]bool{}
	for _, file := range tableRegion.Files {
		names[file.Family] = true
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		tableRegion.Families = append(tableRegion.Families, visibility.Family{Name: name, Versions: math.MaxInt32})
	}
	return d.splitRegion(
		tableRegion,
		source.Split{Input: inputs[0], Name: strings.Join(inputs, " "), Version: version},
		splitBytes,
	)
}

// A File is an HFile candidate that FindFiles returns.
type File struct {
	Path string
	Size int64

	tableDirectory string // the parent of the family directory
}

// FindFiles lists the HFiles at or below a path, in order of their names. It skips metadata such as _SUCCESS, names
// that start with a dot, and files that have sibling directories with HFiles.
func FindFiles(fsys vfs.FS, argument string) ([]File, error) {
	path := strings.TrimPrefix(argument, hfilesScheme)
	if path == "" {
		return nil, diag.Errorf("the directory path is empty").WithHint("write hfiles:DIR")
	}
	info, err := fsys.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, diag.Errorf("%s: %w", path, fs.ErrNotExist).
			WithHint("name an HFile, or a directory such as --out makes")
	} else if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return []File{{Path: path, Size: info.Size()}}, nil
	}
	files, isEmptyOutput, err := findFilesRecursively(fsys, path, path, 0)
	if err == nil && len(files) == 0 && !isEmptyOutput {
		err = diag.Errorf("%s: the directory contains no HFiles", path).
			WithHint("name a directory that contains FAMILY/FILE; a bulk load moves the files into the table")
	}
	return files, err
}

// findFilesRecursively also reports whether dir is the complete output of a job that wrote no cells: it has a manifest
// and no families.
func findFilesRecursively(fsys vfs.FS, parent, dir string, depth int) (files []File, isEmptyOutput bool, err error) {
	if depth > maxDepth {
		return nil, false, diag.Errorf("%s: the directory depth exceeds %d", dir, maxDepth).
			WithHint("name the directory that contains FAMILY/FILE")
	}
	entries, err := fsys.List(dir)
	if err != nil {
		return nil, false, err
	}
	var regularFiles []File
	isLeaf := true
	for _, entry := range entries {
		isMetadata, err := hfilelayout.IsMetadata(fsys, dir, entry)
		if err != nil {
			return nil, false, err
		}
		switch name, path := entry.Name(), vfs.Join(dir, entry.Name()); {
		case name == "_temporary" && entry.IsDir():
			return nil, false, diag.Errorf("%s: the directory contains _temporary, so its job has not finished", dir).
				WithHint("wait for the job, or remove the directory and run the job again")
		case isMetadata:
			isEmptyOutput = true
		case strings.HasPrefix(name, "."), name == "recovered.edits":
		case entry.IsDir():
			nestedFiles, _, err := findFilesRecursively(fsys, dir, path, depth+1)
			if err != nil {
				return nil, false, err
			}
			files = append(files, nestedFiles...)
			isLeaf = false
		default:
			regularFiles = append(regularFiles, File{path, entry.Size(), parent})
		}
	}
	if len(files) == 0 {
		files = regularFiles
	}
	return files, isEmptyOutput && isLeaf, nil
}

// listTableFiles lists the HFiles of a directory that holds one table.
func listTableFiles(fsys vfs.FS, argument string) ([]File, error) {
	files, err := FindFiles(fsys, argument)
	tables := map[string]bool{}
	for _, file := range files {
		tables[hfilesScheme+file.tableDirectory] = true
	}
	if len(tables) > 1 {
		dir := strings.TrimPrefix(argument, hfilesScheme)
		return nil, diag.Errorf("%s: the directory contains the HFiles of %d tables", dir, len(tables)).
			WithHint("name one of them: %s", formatNameList(slices.Sorted(maps.Keys(tables))))
	}
	return files, err
}

// formatNameList joins the first names for an error message.
func formatNameList(names []string) string {
	const maxNames = 10
	if len(names) > maxNames {
		return strings.Join(names[:maxNames], ", ") + ", ..."
	}
	return strings.Join(names, ", ")
}
