package bulkload

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"runtime"
	"sync"

	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/staging"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/hfile"
)

// splitFiles replaces each of inputs with parts that each fit one of regions. If recompress is set, the parts use GZ,
// which all servers support.
func (l *loader) splitFiles(ctx context.Context, inputs []*loadFile, regions []hbase.Region, recompress bool) error {
	var mu sync.Mutex
	parts := map[*loadFile][]*loadFile{}
	err := forEachParallel(ctx, runtime.GOMAXPROCS(0), inputs, func(ctx context.Context, file *loadFile) error {
		fileParts, err := l.splitFile(ctx, file, regions, recompress)
		mu.Lock()
		defer mu.Unlock()
		parts[file] = fileParts
		return err
	})
	var updatedFiles []*loadFile
	for _, file := range l.files {
		if parts[file] == nil {
			updatedFiles = append(updatedFiles, file)
		}
		updatedFiles = append(updatedFiles, parts[file]...)
	}
	l.files = updatedFiles
	return err
}

// splitFile writes the parts of file, and commits them with one rename in the journal.
func (l *loader) splitFile(
	ctx context.Context,
	file *loadFile,
	regions []hbase.Region,
	recompress bool,
) ([]*loadFile, error) {
	tempDirectory := l.getEntryPath(journalEntry{key: file.key, kind: kindSplitting})
	if err := l.fs.Mkdir(tempDirectory, 0o700); err != nil {
		return nil, err
	}
	reader, handle, err := openHFile(l.fs, l.getSourcePath(file))
	if err != nil {
		return nil, err
	}
	defer handle.Close()
	info := reader.Info()
	options := hfile.WriterOptions{Codec: info.Codec, Encoding: info.Encoding, Tags: info.Tags, Created: info.Created}
	options.Bloom, _ = hfile.ParseBloom(info.Bloom) // none, if the type is unsupported
	isBareZstd, framingKnown := l.cluster.ZstdFraming()
	options.BareZstd = isBareZstd
	if recompress || info.Codec == hfile.Zstd && !framingKnown {
		options.Codec = hfile.GZ
	}
	table, err := l.client.DescribeTable(ctx, l.tableName)
	if err != nil {
		return nil, err
	}
	if family := table.Family(file.Family); family != nil {
		options.BlockSize = family.BlockSize
	}
	splitter := &fileSplitter{fs: l.fs, dir: tempDirectory, family: file.Family, options: options}
	if err := splitter.copyCells(ctx, reader, regions); err != nil {
		return nil, fmt.Errorf("splitting %s: %w", l.getSourcePath(file), err)
	}
	encodedParts, _ := json.Marshal(splitter.parts) // cannot fail: only strings and numbers
	if err := vfs.WriteFile(l.fs, vfs.Join(tempDirectory, partListName), encodedParts); err != nil {
		return nil, err
	}
	if err := l.fs.Rename(tempDirectory, l.getEntryPath(journalEntry{key: file.key, kind: kindSplit})); err != nil {
		return nil, err
	}
	return l.replaceWithParts(file, splitter.parts)
}

// replaceWithParts removes file, and moves its parts from the journal to its directory. It is idempotent.
func (l *loader) replaceWithParts(file *loadFile, partList []File) ([]*loadFile, error) {
	if err := l.fs.RemoveAll(l.getSourcePath(file)); err != nil {
		return nil, err
	}
	parts := make([]*loadFile, len(partList))
	for i, part := range partList {
		parts[i] = &loadFile{File: part, key: fmt.Sprintf("%s-%d", file.key, i), table: file.table, phase: file.phase}
		journalPath := l.getEntryPath(journalEntry{key: file.key, kind: kindSplit}, part.Name)
		if _, err := l.tryRename(journalPath, l.getSourcePath(parts[i])); err != nil {
			return nil, err
		}
	}
	return parts, nil
}

// A fileSplitter writes cells to one part per region.
type fileSplitter struct {
	fs          vfs.FS
	dir, family string
	options     hfile.WriterOptions

	parts  []File
	output vfs.Writer // the open file of the last part, if any
	writer *hfile.Writer
}

func (s *fileSplitter) copyCells(ctx context.Context, reader *hfile.Reader, regions []hbase.Region) error {
	defer func() {
		if s.output != nil {
			s.output.Close()
		}
	}()
	var region hbase.Region
	var previous hfile.Cell
	var cellCount int64
	scanner := reader.NewScanner()
	for ; scanner.Next(); cellCount++ {
		cell := scanner.Cell()
		if cellCount%4096 == 0 && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if hfile.Compare(&previous, cell) == 0 {
			continue // a region server's file may contain a key twice, and HBase serves the first
		}
		if s.output == nil || !region.Contains(cell.Row) {
			region = regions[findRegionIndex(regions, cell.Row)]
			if err := cmp.Or(s.finishPart(previous.Row), s.startPart(cell.Row)); err != nil {
				return err
			}
		}
		if err := s.writer.Append(cell); err != nil {
			return err
		}
		s.parts[len(s.parts)-1].Cells++
		previous = hfile.Cell{
			Row:       append(previous.Row[:0], cell.Row...),
			Family:    append(previous.Family[:0], cell.Family...),
			Qualifier: append(previous.Qualifier[:0], cell.Qualifier...),
			Timestamp: cell.Timestamp,
			Type:      cell.Type,
		}
	}
	if err := scanner.Err(); err != nil {
		return err
	}
	if cellCount != reader.Info().Cells {
		return fmt.Errorf("the file contains %d cells, but its trailer declares %d", cellCount, reader.Info().Cells)
	}
	return s.finishPart(previous.Row)
}

func (s *fileSplitter) startPart(firstRow []byte) (err error) {
	part := File{Family: s.family, Name: staging.GenerateRandomHex(16), FirstRow: bytes.Clone(firstRow)}
	s.parts = append(s.parts, part)
	if s.output, err = s.fs.Create(vfs.Join(s.dir, part.Name)); err == nil {
		s.writer, err = hfile.NewWriter(s.output, s.options)
	}
	return err
}

func (s *fileSplitter) finishPart(lastRow []byte) error {
	if s.output == nil {
		return nil
	}
	err := cmp.Or(s.writer.Close(), s.output.Close())
	part := &s.parts[len(s.parts)-1]
	part.LastRow = bytes.Clone(lastRow)
	part.Bytes = s.writer.Size()
	s.output = nil
	return err
}
