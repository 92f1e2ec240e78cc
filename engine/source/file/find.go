package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/hferry/hferry/engine/source/file/fileformat"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/lua/diag"
)

const globCharacters = "*?[{"

// copyingSuffix ends the name of a file that `hadoop fs -put` or `-cp` has not finished writing.
const copyingSuffix = "._COPYING_"

// A fileEntry is a file to read.
type fileEntry struct {
	path string
	info fs.FileInfo // nil for standard input
}

// findFiles returns the files that input matches, sorted bytewise by path.
func findFiles(ctx context.Context, fsys vfs.FS, detector *tableDetector, input string) ([]fileEntry, error) {
	if input == Stdin {
		return []fileEntry{{path: "stdin"}}, nil
	}
	f := fileFinder{ctx: ctx, fsys: fsys, detector: detector}
	info, err := fsys.Stat(input)
	switch {
	case err == nil && strings.HasSuffix(input, copyingSuffix):
		err = diag.Errorf("%s: the file is an incomplete copy", input).
			WithHint("wait for the copy, or name its directory")
	case err == nil:
		if err = f.addEntry(fileEntry{input, info}); err == nil && len(f.files) == 0 {
			err = diag.Errorf("%s: the directory contains no input files", input).
				WithHint("check the path; names that start with _ or . or end in %s are skipped", copyingSuffix)
		}
	case strings.ContainsAny(input, globCharacters):
		if err = f.expandGlob(input); err == nil && len(f.files) == 0 {
			err = diag.Errorf("%s: no file matches", input).
				WithHint("check the pattern; a wildcard skips names that start with _ or .")
		}
	default:
		err = wrapPathError(input, err)
	}
	for _, entry := range f.files {
		if err == nil && entry.info.Mode().IsRegular() {
			err = detector.checkFile(entry.path)
		}
	}
	slices.SortFunc(f.files, func(a, b fileEntry) int { return strings.Compare(a.path, b.path) })
	return slices.CompactFunc(f.files, func(a, b fileEntry) bool { return a.path == b.path }), err
}

// wrapPathError prefixes err with path, and removes the duplicate path of an fs.PathError.
func wrapPathError(path string, err error) error {
	var wrapped *fs.PathError
	if errors.As(err, &wrapped) && strings.HasSuffix(path, wrapped.Path) {
		err = wrapped.Err
	}
	if errors.Is(err, fs.ErrNotExist) && !strings.ContainsAny(path, "/. ") {
		return diag.Errorf("%s: %w", path, err).
			WithHint("check the path; if it is a table, write hbase:%s", path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return diag.Errorf("%s: %w", path, err).WithHint("check the path")
	}
	return fmt.Errorf("%s: %w", path, err)
}

type fileFinder struct {
	ctx      context.Context
	fsys     vfs.FS
	detector *tableDetector
	files    []fileEntry
}

func isHidden(name string) bool { return strings.HasPrefix(name, "_") || strings.HasPrefix(name, ".") }

// listDirectory returns the entries of a directory, where "" is the working directory.
func (f *fileFinder) listDirectory(dir string) ([]fileEntry, error) {
	if f.ctx.Err() != nil {
		return nil, context.Cause(f.ctx)
	}
	path := dir
	if dir == "" {
		path = "."
	}
	infos, err := f.fsys.List(path)
	if err != nil {
		return nil, wrapPathError(path, err)
	}
	f.detector.recordListing(path, infos)
	infos = slices.DeleteFunc(
		infos,
		func(info fs.FileInfo) bool { return strings.HasSuffix(info.Name(), copyingSuffix) },
	)
	entries := make([]fileEntry, len(infos))
	for i, info := range infos {
		entries[i] = fileEntry{joinPath(dir, info.Name()), info}
	}
	return entries, nil
}

func joinPath(dir, name string) string {
	if dir == "" {
		return name
	}
	return vfs.Join(dir, name)
}

// addEntry adds entry if it is a file, or recursively all visible files if it is a directory.
func (f *fileFinder) addEntry(entry fileEntry) error {
	if !entry.info.IsDir() {
		f.files = append(f.files, entry)
		return nil
	}
	entries, err := f.listDirectory(entry.path)
	for _, entry := range entries {
		if err == nil && !isHidden(entry.info.Name()) {
			err = f.addEntry(entry)
		}
	}
	return err
}

func (f *fileFinder) expandGlob(pattern string) error {
	dir := pattern[:strings.LastIndexByte(pattern[:strings.IndexAny(pattern, globCharacters)], '/')+1]
	segments := strings.FieldsFunc(pattern[len(dir):], func(r rune) bool { return r == '/' })
	for _, segment := range segments {
		if !doublestar.ValidatePattern(segment) {
			return diag.Errorf("%s: there is no such file, and %q is not a valid pattern", pattern, segment).
				WithHint("close each [ and { before the next slash")
		}
	}
	return f.matchSegments(dir, segments)
}

// matchSegments adds the entries below dir that match the glob segments.
func (f *fileFinder) matchSegments(dir string, segments []string) error {
	segment, rest := segments[0], segments[1:]
	if segment == "**" && len(rest) > 0 {
		if err := f.matchSegments(dir, rest); err != nil {
			return err
		}
		segment, rest = "*", segments
	}
	entries, err := f.listDirectory(dir)
	if errors.Is(err, fs.ErrNotExist) {
		if _, statErr := f.fsys.Stat(joinPath(dir, ".")); statErr != nil {
			return nil
		}
	}
	for _, entry := range entries {
		name := entry.info.Name()
		switch {
		case err != nil || isHidden(name) && !isHidden(segment) || !doublestar.MatchUnvalidated(segment, name):
		case len(rest) == 0:
			err = f.addEntry(entry)
		case entry.info.IsDir():
			err = f.matchSegments(entry.path, rest)
		}
	}
	return err
}

// hiveNull is Hive's directory name for a null partition value.
const hiveNull = "__HIVE_DEFAULT_PARTITION__"

var hiveEscape = regexp.MustCompile(`%[0-9A-Fa-f]{2}`)

// parsePartition returns the columns of the name=value directories in path. The innermost of duplicate names applies.
func parsePartition(path string) (partition []fileformat.Constant) {
	directories := strings.Split(path, "/")
	for _, directory := range directories[:len(directories)-1] {
		name, value, ok := strings.Cut(directory, "=")
		if !ok || name == "" {
			continue
		}
		constant := fileformat.Constant{Name: unescapeHive(name)}
		if value != hiveNull {
			constant.Value = new(unescapeHive(value))
		}
		partition = slices.DeleteFunc(
			partition,
			func(c fileformat.Constant) bool { return strings.EqualFold(c.Name, constant.Name) },
		)
		partition = append(partition, constant)
	}
	return partition
}

// unescapeHive decodes %XX escapes. Unlike URL decoding, it preserves "+" and a "%" without two hex digits.
func unescapeHive(name string) string {
	return hiveEscape.ReplaceAllStringFunc(name, func(escape string) string {
		code, _ := strconv.ParseUint(escape[1:], 16, 8)
		return string([]byte{byte(code)})
	})
}
