package file

import (
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/lua/diag"
)

// metadataDirectories maps the subdirectory that identifies a table's root to the table's format.
var metadataDirectories = []struct{ name, format string }{
	{"_delta_log", "a Delta Lake table"},
	{".hoodie", "an Apache Hudi table"},
	{icebergDirectory, "an Apache Iceberg table"},
}

// icebergDirectory is a common name, so it identifies a table only if it contains a *.metadata.json file.
const icebergDirectory = "metadata"

// hiveWriteID matches an ID as Hive's AcidUtils formats it (%07d), but not a date such as 20240131.
const hiveWriteID = `(\d{7}|(1[0-8]|2[1-9]|[3-9]\d)\d{6})`

var hiveACIDDirectory = regexp.MustCompile(
	`^(base_` + hiveWriteID + `|(delete_)?delta_` + hiveWriteID + `_` + hiveWriteID + `(_\d{4,})?)(_v\d+)?$`)

// hiveOriginalFile matches the names that Hive gives the files of a non-ACID table, such as 000000_0_copy_1.gz.
var hiveOriginalFile = regexp.MustCompile(`^\d{6,}_\d+(_copy_\d+)?(\.|$)`)

// A tableDetector finds files that belong to a table format. Such a directory retains superseded and uncommitted files,
// and only its metadata identifies the current ones.
type tableDetector struct {
	fsys vfs.FS
	// subdirectories caches, for each directory that was listed, the subdirectories that may identify a table.
	subdirectories map[string][]string
	checked        map[checkKey]bool
}

// A checkKey identifies one check of a directory and its ancestors.
type checkKey struct {
	directory      string
	listsAncestors bool
}

func newTableDetector(fsys vfs.FS) *tableDetector {
	return &tableDetector{fsys: fsys, subdirectories: map[string][]string{}, checked: map[checkKey]bool{}}
}

// resolveDirectory returns an absolute path with no symbolic links, whose prefixes are the directory's ancestors.
func (d *tableDetector) resolveDirectory(directory string) (fsPrefix, absolute string) {
	fsPrefix, rest := vfs.Split(directory)
	if !d.fsys.GetCapabilities(directory).Links {
		return fsPrefix, path.Clean("/" + rest)
	}
	if resolved, err := filepath.EvalSymlinks(joinPath(rest, ".")); err == nil {
		rest = resolved
	}
	if workingDirectory, err := filepath.Abs("."); err == nil && !filepath.IsAbs(rest) {
		workingDirectory, _ = filepath.EvalSymlinks(workingDirectory)
		rest = filepath.Join(workingDirectory, rest)
	}
	return "", rest
}

// recordListing caches the listing infos of directory, so that checkFile needs no further request.
func (d *tableDetector) recordListing(directory string, infos []fs.FileInfo) {
	var names []string
	for _, info := range infos {
		if info.IsDir() && (hiveACIDDirectory.MatchString(info.Name()) || isMetadataDirectory(info.Name())) {
			names = append(names, info.Name())
		}
	}
	fsPrefix, absolute := d.resolveDirectory(directory)
	d.subdirectories[fsPrefix+absolute] = names
}

func isMetadataDirectory(name string) bool {
	return slices.ContainsFunc(
		metadataDirectories,
		func(metadata struct{ name, format string }) bool { return metadata.name == name },
	)
}

// checkFile returns an error if any ancestor directory of the file name is part of a table.
func (d *tableDetector) checkFile(name string) error {
	parent, base := path.Split(name)
	// Only a listing can find the base or delta directory beside a pre-ACID original file, or beside its ancestor.
	// Higher ancestors may be large, so they are listed only for a file name that Hive generates.
	listsAncestors := hiveOriginalFile.MatchString(base)
	if !d.markChecked(checkKey{"parent:" + parent, listsAncestors}) {
		return nil
	}
	fsPrefix, directory := d.resolveDirectory(parent)
	for isParent := true; d.markChecked(checkKey{fsPrefix + directory, listsAncestors}) || isParent; isParent = false {
		if isParent || listsAncestors {
			d.loadListing(fsPrefix + directory)
		}
		if format, markerPath := d.detectFormat(fsPrefix + directory); format != "" {
			return newTableFormatError(name, format, markerPath)
		}
		directory = path.Dir(directory)
	}
	return nil
}

// markChecked records key, and reports whether it is new.
func (d *tableDetector) markChecked(key checkKey) bool {
	isNew := !d.checked[key]
	d.checked[key] = true
	return isNew
}

// loadListing lists the absolute directory, unless its listing is cached.
func (d *tableDetector) loadListing(directory string) {
	if _, isListed := d.subdirectories[directory]; isListed {
		return
	}
	if infos, err := d.fsys.List(directory); err == nil { // an unlistable directory may contain readable files
		d.recordListing(directory, infos)
	}
}

func newTableFormatError(name, format, markerPath string) error {
	return diag.Errorf("%s: the file belongs to %s (%s exists), whose files also contain deleted and replaced rows",
		name, format, markerPath).
		WithHint("export the current rows to plain Parquet and read that; in Spark SQL or Hive:\n       INSERT " +
			"OVERWRITE DIRECTORY '/tmp/export' STORED AS PARQUET SELECT * FROM the_table")
}

// detectFormat returns the table format of directory, or "", and the path that identifies the format.
func (d *tableDetector) detectFormat(directory string) (format, markerPath string) {
	const hiveACID = "a Hive ACID table"
	if hiveACIDDirectory.MatchString(path.Base(directory)) {
		return hiveACID, directory
	}
	names, isListed := d.subdirectories[directory]
	if i := slices.IndexFunc(names, hiveACIDDirectory.MatchString); i >= 0 {
		return hiveACID, vfs.Join(directory, names[i])
	}
	for _, metadata := range metadataDirectories {
		markerPath = vfs.Join(directory, metadata.name)
		exists := slices.Contains(names, metadata.name)
		if !isListed {
			info, err := d.fsys.Stat(markerPath)
			exists = err == nil && info.IsDir()
		}
		if exists && (metadata.name != icebergDirectory || d.hasIcebergMetadata(markerPath)) {
			return metadata.format, markerPath
		}
	}
	return "", ""
}

// icebergMetadataFile matches v3.metadata.json and 00003-UUID.metadata.json, compressed or not.
var icebergMetadataFile = regexp.MustCompile(`^(v\d+|\d+-[^.]+)(\.gz)?\.metadata\.json(\.gz)?$`)

func (d *tableDetector) hasIcebergMetadata(directory string) bool {
	infos, _ := d.fsys.List(directory) // an unreadable directory in an ancestor must not fail the job
	return slices.ContainsFunc(infos, func(info fs.FileInfo) bool {
		return icebergMetadataFile.MatchString(strings.ToLower(info.Name()))
	})
}
