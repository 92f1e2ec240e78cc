// Package file is the source.Source for paths, globs, directories and pipes, local or on HDFS.
//
// It finds the files and their partition directories, detects their formats, and decompresses them. A Format converts
// each file to rows. To add one, implement fileformat.Format in a new package and list it in formatConstructors.
package file

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/source/file/fileformat"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/lua/diag"
)

// Stdin is the input argument for standard input.
const Stdin = "-"

// lineNumberBits is the number of low bits of a row's seed that hold its line number. The rest hold the file index.
const lineNumberBits = 40

// A Reader is the source.Source for files.
type Reader struct {
	fsys    vfs.FS
	stdin   io.Reader
	options source.Options
	formats formatRegistry
}

// New returns a Reader of the files in fsys. It reads the input Stdin from stdin.
func New(fsys vfs.FS, stdin io.Reader, options source.Options) *Reader {
	return &Reader{fsys, stdin, options, newFormatRegistry(options, formatConstructors)}
}

// Plan implements source.Source. A row's seed depends on the index of its file among all the files of one call.
func (r *Reader) Plan(ctx context.Context, inputs []string) ([]source.Split, error) {
	if _, err := r.formats.findByName(r.options.Format); err != nil {
		return nil, err
	}
	if first := slices.Index(inputs, Stdin); first >= 0 && slices.Contains(inputs[first+1:], Stdin) {
		return nil, diag.Errorf("standard input can be read only once").WithHint("pass - only once")
	}
	var splits []source.Split
	fileIndex := 0
	detector := newTableDetector(r.fsys)
	for _, input := range inputs {
		files, err := findFiles(ctx, r.fsys, detector, input)
		if err != nil {
			return nil, err
		}
		for _, entry := range files {
			fileSplits, err := r.planFile(ctx, input, entry, fileIndex)
			if err != nil {
				return nil, err
			}
			for _, split := range fileSplits {
				dividedSplits, err := r.Divide(ctx, split)
				if err != nil {
					return nil, err
				}
				splits = append(splits, dividedSplits...)
			}
			fileIndex++
		}
	}
	return splits, nil
}

func (r *Reader) planFile(ctx context.Context, input string, entry fileEntry, fileIndex int) ([]source.Split, error) {
	detail := splitDetail{FileIndex: fileIndex, IsStream: entry.info == nil || !entry.info.Mode().IsRegular()}
	if !detail.IsStream {
		detail.Size = entry.info.Size()
		detail.Modified = entry.info.ModTime().UnixNano()
	}
	var err error
	if detail.FormatName, err = r.detectFormatName(entry.path, detail.Size); err != nil {
		return nil, err
	}
	template := source.Split{Input: input, Name: entry.path, Version: detail.formatVersion()}
	if input != Stdin {
		template.Paths = []string{entry.path}
	}
	var splits []source.Split
	err = r.withFile(template, detail, func(format *registeredFormat, file *fileformat.File) error {
		parts, err := format.format.Plan(ctx, file)
		if err != nil {
			return err
		}
		splits, err = newSplits(template, detail, format.ID, parts)
		return err
	})
	return splits, err
}

// Divide implements source.Divider. It returns split unchanged unless that exceeds SplitBytes and its Format can
// divide it.
func (r *Reader) Divide(ctx context.Context, split source.Split) ([]source.Split, error) {
	splits := []source.Split{split}
	if r.options.SplitBytes == 0 || split.Bytes <= r.options.SplitBytes {
		return splits, nil
	}
	detail, err := decodeDetail(split)
	if err != nil || detail.IsStream {
		return splits, err
	}
	err = r.withFile(split, detail, func(format *registeredFormat, file *fileformat.File) error {
		divider, ok := format.format.(fileformat.Divider)
		if !ok {
			return nil
		}
		parts, err := divider.Divide(ctx, file, fileformat.Part{Bytes: split.Bytes, State: detail.States[format.ID]})
		if err != nil || len(parts) == 0 {
			return err
		}
		splits, err = newSplits(split, detail, format.ID, parts)
		return err
	})
	return splits, err
}

// Read implements source.Source.
func (r *Reader) Read(ctx context.Context, split source.Split, yield func(source.Batch) error) error {
	detail, err := decodeDetail(split)
	if err != nil {
		return err
	}
	return r.withFile(split, detail, func(format *registeredFormat, file *fileformat.File) error {
		part := fileformat.Part{Bytes: split.Bytes, State: detail.States[format.ID]}
		return format.format.Read(ctx, file, part, yield)
	})
}

// withFile calls useFile with the Format and the File of split. It returns vfs.ErrChanged if useFile reads a version of
// the file other than the one in detail.
func (r *Reader) withFile(
	split source.Split,
	detail splitDetail,
	useFile func(*registeredFormat, *fileformat.File) error,
) error {
	format, err := r.formats.findByName(detail.FormatName)
	if err != nil {
		return err
	}
	opener := &fileOpener{fsys: r.fsys, path: split.Name, isStream: detail.IsStream}
	opener.checkMagic = func(head string) error { return r.formats.checkMagic(head, split.Name, format) }
	if split.Input == Stdin {
		opener.isStdin = true
		opener.stdin = r.stdin
	}
	file := &fileformat.File{
		Opener:     opener,
		Path:       split.Name,
		Size:       detail.Size,
		FormatName: cmp.Or(r.options.Format, detail.FormatName),
		IsStream:   detail.IsStream,
		Seed:       uint64(detail.FileIndex) << lineNumberBits,
		Partition:  parsePartition(split.Name),
	}
	switch {
	case file.IsStream && format.NeedsRandomAccess:
		return fmt.Errorf("%s: %w", split.Name, format.newRandomAccessError())
	case file.IsStream:
		return useFile(format, file)
	}
	version := vfs.Version{Size: detail.Size, Modified: detail.Modified}
	return vfs.ReadVersion(r.fsys, split.Name, version, func(fsys vfs.FS) error {
		file.FS, opener.fsys = fsys, fsys
		return useFile(format, file)
	})
}
