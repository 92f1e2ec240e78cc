package bulkload

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/hferry/hferry/engine/hfilelayout"
	"github.com/hferry/hferry/engine/staging"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua/diag"
)

func checkDirectory(fsys vfs.FS, dir string) error {
	info, err := fsys.Stat(dir)
	if errors.Is(err, fs.ErrNotExist) {
		hint := "give a directory of FAMILY/HFILE; for HDFS, write hdfs:///PATH"
		if staging.IsJobDirectory(dir) {
			hint = "a job directory is removed when its load is finished; `hferry staging` lists the unfinished loads"
		}
		return diag.Errorf("%s: no such directory", dir).WithHint("%s", hint)
	} else if err != nil {
		return err
	} else if !info.IsDir() {
		return diag.Errorf("%s is a file", dir).WithHint("give the directory that contains FAMILY/HFILE")
	}
	// MapReduce and Spark also keep uncommitted output in _temporary.
	if isIncomplete, err := vfs.Exists(fsys, vfs.Join(dir, "_temporary")); err != nil || isIncomplete {
		return cmp.Or[error](err, diag.Errorf("%s contains _temporary, so its writer is running or has failed", dir).
			WithHint("wait for the writer, or remove the directory and write it again"))
	}
	return nil
}

func isHiddenName(name string) bool {
	return strings.HasPrefix(name, "_") || strings.HasPrefix(name, ".")
}

// A discoveredFile is a file in a family directory.
type discoveredFile struct {
	File
	sortKey [2]int64 // the sequence id and the creation time
}

// listFamilyFiles returns the files at dir/FAMILY/NAME. It skips files directly in dir, such as _SUCCESS.
func listFamilyFiles(fsys vfs.FS, dir string) (files []*discoveredFile, err error) {
	families, err := fsys.List(dir)
	if err != nil {
		return nil, err
	}
	for _, family := range families {
		isMetadata, err := hfilelayout.IsMetadata(fsys, dir, family)
		if err != nil {
			return nil, err
		}
		if isMetadata || !family.IsDir() || strings.HasPrefix(family.Name(), ".") ||
			family.Name() == "recovered.edits" {
			continue
		}
		infos, err := fsys.List(vfs.Join(dir, family.Name()))
		if err != nil {
			return nil, err
		}
		for _, info := range infos {
			if isHiddenName(info.Name()) {
				continue
			}
			if info.IsDir() {
				path := vfs.Join(dir, family.Name(), info.Name())
				return nil, diag.Errorf("%s is a directory, expected an HFile", path).
					WithHint("give the directory that contains FAMILY/HFILE, one table at a time")
			}
			files = append(files, &discoveredFile{Family: family.Name(), Name: info.Name(), Bytes: info.Size()})
		}
	}
	return files, nil
}

// checkUnlistedFiles returns an error if dir contains an HFile that manifest omits, which would not be loaded.
func checkUnlistedFiles(fsys vfs.FS, dir string, manifest *Manifest) error {
	for _, table := range manifest.Tables {
		listed := map[[2]string]bool{}
		for _, file := range table.Files {
			listed[[2]string{file.Family, file.Name}] = true
		}
		files, err := listFamilyFiles(fsys, table.getDirectory(dir))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		for _, file := range files {
			if !listed[[2]string{file.Family, file.Name}] {
				return diag.Errorf("%s is not in the directory's manifest", table.getFilePath(dir, file.File)).
					WithHint("move the file out, or remove %s to load all files in the directory", manifestName)
			}
		}
	}
	return nil
}

var sequenceIDPattern = regexp.MustCompile(`_SeqId_(\d+)_$`)

// buildManifest returns a manifest for the files that another program wrote in dir, sorted from oldest to newest.
func buildManifest(ctx context.Context, fsys vfs.FS, dir string, options DirectoryOptions) (*Manifest, error) {
	files, err := listFamilyFiles(fsys, dir)
	if err != nil {
		return nil, err
	}
	if len(files) == 0 {
		return nil, diag.Errorf("%s holds no HFiles", dir).
			WithHint("give the directory that contains FAMILY/HFILE")
	}
	var totalBytes int64
	for _, file := range files {
		totalBytes += file.Bytes
	}
	options.Observer.Stage("check", totalBytes)
	err = forEachParallel(ctx, 2*runtime.GOMAXPROCS(0), files, func(_ context.Context, file *discoveredFile) error {
		defer options.Observer.Advance(file.Bytes)
		return file.readMetadata(fsys, vfs.Join(dir, file.Family, file.Name), !options.SkipValidation)
	})
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(files, func(a, b *discoveredFile) int { return slices.Compare(a.sortKey[:], b.sortKey[:]) })
	table := Table{}
	for _, file := range files {
		if file.Cells > 0 { // HBase rejects empty files, which some writers produce
			table.Files = append(table.Files, file.File)
		}
	}
	return &Manifest{Tables: []Table{table}}, nil
}

func (f *discoveredFile) readMetadata(fsys vfs.FS, path string, readAllCells bool) error {
	reader, file, err := openHFile(fsys, path)
	if err != nil {
		return err
	}
	defer file.Close()
	info := reader.Info()
	if info.Cells > 0 && string(info.First.Family) != f.Family {
		return diag.Errorf(`%s contains cells of the family "%s"`, path, hfile.Escape(info.First.Family)).
			WithHint("put it in a directory of that name; to change the family, run a script over hfiles:DIR")
	}
	f.FirstRow = bytes.Clone(info.First.Row)
	f.LastRow = bytes.Clone(info.Last.Row)
	f.Cells = info.Cells
	f.sortKey = [2]int64{info.MaxSequenceID, info.Created}
	if id := sequenceIDPattern.FindStringSubmatch(f.Name); id != nil {
		f.sortKey[0], _ = strconv.ParseInt(id[1], 10, 64) // an overflow yields the maximum
	}
	if readAllCells {
		return wrapFileError(path, reader.Check())
	}
	return nil
}

func openHFile(fsys vfs.FS, path string) (*hfile.Reader, io.Closer, error) {
	info, err := fsys.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, newMissingFileError(path)
	} else if err != nil {
		return nil, nil, err
	}
	file, err := fsys.Open(path)
	if err != nil {
		return nil, nil, err
	}
	reader, err := hfile.Open(file, info.Size())
	if err != nil {
		file.Close()
		return nil, nil, wrapFileError(path, err)
	}
	return reader, file, nil
}

func wrapFileError(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", path, err)
}

// verifyFile compares the file at path with expected. If readAllCells is set, it also validates every cell.
func verifyFile(fsys vfs.FS, path string, expected File, readAllCells bool) error {
	reader, file, err := openHFile(fsys, path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := compareFile(path, reader.Info(), expected); err != nil || !readAllCells {
		return err
	}
	return wrapFileError(path, reader.Check())
}

func compareFile(path string, info *hfile.Info, expected File) error {
	if info.Size != expected.Bytes || info.Cells != expected.Cells || !bytes.Equal(info.First.Row, expected.FirstRow) ||
		!bytes.Equal(info.Last.Row, expected.LastRow) {
		return newChangedFileError(path, "its size, cell count or row range differs from the manifest")
	}
	return nil
}

func newChangedFileError(path, difference string) error {
	return diag.Errorf("%s has changed since it was written: %s", path, difference).
		WithHint("restore the original file, or write the files again")
}
