package bulkload

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"time"

	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/lua/diag"
)

// recoverState reads the journal, and completes or rolls back each step that an earlier run left incomplete.
func (l *loader) recoverState(ctx context.Context) error {
	infos, err := l.fs.List(l.directory.GetJournalPath())
	if err != nil {
		return err
	}
	entries := map[string][]journalEntry{}
	for _, info := range infos {
		switch entry, ok := parseEntry(info.Name()); {
		case !ok:
		case entry.kind == kindSending:
			l.hasUntrackedWrites = true
		case entry.kind == kindToken:
			if l.tokens[entry.token], err = readRecord(l.fs, l.getEntryPath(entry), parseToken); err != nil {
				return err
			}
			l.tokens[entry.token].id = entry.token
		default:
			entries[entry.key] = append(entries[entry.key], entry)
			if entry.kind != kindSplitting && (l.firstStepTime.IsZero() || info.ModTime().Before(l.firstStepTime)) {
				l.firstStepTime = info.ModTime()
			}
		}
	}
	for tableIndex := range l.Manifest.Tables {
		table := &l.Manifest.Tables[tableIndex]
		for fileIndex, phase := range assignPhases(table.Files) {
			file := &loadFile{
				File:  table.Files[fileIndex],
				key:   fmt.Sprintf("%d-%d", tableIndex, fileIndex),
				table: table,
				phase: phase,
			}
			if err := l.replayEntries(file, entries); err != nil {
				return err
			}
		}
	}
	// Cancellation is ignored, so that an interrupted run still reports an exact state.
	err = forEachParallel(
		context.WithoutCancel(ctx),
		maxConcurrentCalls,
		l.files,
		func(_ context.Context, file *loadFile) error {
			if file.inDoubtCall == nil {
				return nil
			}
			return l.resolveInDoubtLoad(file)
		},
	)
	l.isRecovered = err == nil
	return err
}

func readRecord[T any](fsys vfs.FS, path string, parse func([]byte) (T, error)) (record T, err error) {
	data, err := vfs.ReadFile(fsys, path)
	if err != nil {
		return record, err
	}
	if record, err = parse(data); err != nil {
		err = fmt.Errorf("%s: the journal is corrupt: %w", path, err)
	}
	return record, err
}

// replayEntries appends file, or the parts that it was split into, to l.files in the state that entries record.
func (l *loader) replayEntries(file *loadFile, entries map[string][]journalEntry) error {
	var parts []*loadFile
	for _, entry := range entries[file.key] {
		var err error
		switch entry.kind {
		case kindLoaded:
			file.isLoaded = true
		case kindSent:
			file.inDoubtCall = &entry
		case kindSplitting:
			err = l.fs.RemoveAll(l.getEntryPath(entry))
		case kindSplit:
			var partList []File
			if partList, err = readRecord(l.fs, l.getEntryPath(entry, partListName), parsePartList); err == nil {
				parts, err = l.replaceWithParts(file, partList)
			}
		}
		if err != nil {
			return err
		}
	}
	if parts == nil {
		l.files = append(l.files, file)
	}
	for _, part := range parts {
		if err := l.replayEntries(part, entries); err != nil {
			return err
		}
	}
	return nil
}

func newMissingFileError(path string) error {
	return diag.Errorf("%s is missing, and the journal does not record it as loaded", path).
		WithHint("restore the file, or write the files again; `hferry verify` lists the missing cells")
}

// checkFiles verifies, before the first bulk load RPC, that every unloaded file exists and is unmodified.
func (l *loader) checkFiles(ctx context.Context) error {
	manifestInfo, err := l.fs.Stat(vfs.Join(l.Dir, manifestName))
	if err != nil {
		return err
	}
	infoByPath := map[string]fs.FileInfo{}
	var modifiedFiles []*loadFile
	for _, file := range l.files {
		if file.isLoaded {
			continue
		}
		if dir := vfs.Join(file.table.getDirectory(l.Dir), file.Family); infoByPath[dir] == nil {
			infos, err := l.fs.List(dir)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			infoByPath[dir] = manifestInfo // any non-nil value, so that dir is listed once
			for _, info := range infos {
				infoByPath[vfs.Join(dir, info.Name())] = info
			}
		}
		switch info := infoByPath[l.getSourcePath(file)]; {
		case info == nil:
			return newMissingFileError(l.getSourcePath(file))
		case info.Size() != file.Bytes:
			return newChangedFileError(
				l.getSourcePath(file),
				fmt.Sprintf("its size is %d, expected %d", info.Size(), file.Bytes),
			)
		case info.ModTime().After(manifestInfo.ModTime()):
			modifiedFiles = append(modifiedFiles, file)
		}
	}
	return forEachParallel(ctx, runtime.GOMAXPROCS(0), modifiedFiles, func(_ context.Context, file *loadFile) error {
		return verifyFile(l.fs, l.getSourcePath(file), file.File, true)
	})
}

// checkTable returns an error if table is disabled, lacks a family, or has lost the files that earlier runs loaded. It
// records the identity of table.
func (l *loader) checkTable(ctx context.Context, table *Table) error {
	if len(l.listNextPhase(table)) == 0 && l.firstStepTime.IsZero() {
		return nil
	}
	if l.hasChanged(table) {
		if err := l.checkTableIdentity(ctx, table); err != nil {
			return err
		}
	}
	name, _ := hbase.ParseTableName(table.Name)
	descriptor, err := l.client.DescribeTable(ctx, name)
	if err != nil {
		return err
	}
	for _, family := range table.listFamilies() {
		if descriptor.Family(family) == nil {
			return hbase.NewMissingFamilyError(name, family, descriptor.FamilyNames())
		}
		if descriptor.UsesFileTracker(family) {
			l.usesCopy[table] = true
		}
	}
	if err := l.client.CheckEnabled(ctx, name); err != nil {
		return err
	}
	identity := l.identities[table]
	if identity != nil && identity.Generation != 0 && l.hasChanged(table) {
		return nil
	}
	if l.hasChanged(table) { // release 0.1.0 recorded no identity, and HBase 1 has no generation
		isTruncated, err := l.wasTruncated(ctx, name, table)
		if err != nil {
			return err
		}
		if isTruncated {
			return fmt.Errorf("%w: %q was truncated or recreated after the load began", hbase.ErrTableReplaced, name)
		}
	}
	return l.recordIdentity(ctx, table)
}

// wasTruncated reports whether all regions of table are newer than the load, which splits can also cause, and a sample
// of the loaded files has no cells in it.
func (l *loader) wasTruncated(ctx context.Context, name hbase.TableName, table *Table) (bool, error) {
	regions, err := l.client.ListRegions(ctx, name)
	if err != nil {
		return false, err
	}
	for _, region := range regions {
		if time.UnixMilli(region.ParseID()).Before(l.firstStepTime) {
			return false, nil
		}
	}
	const maxProbeCount = 20
	probeCount := 0
	for _, file := range l.files {
		if file.table != table || !file.isLoaded || probeCount == maxProbeCount {
			continue
		}
		probeCount++
		rows := hbase.KeyRange{Start: file.FirstRow, Stop: hbase.KeyAfter(file.LastRow)}
		hasCells, err := l.client.HasCells(ctx, name, file.Family, rows)
		if hasCells || errors.Is(err, hbase.ErrDenied) { // bulk load permission does not imply READ
			return false, nil
		}
		if err != nil {
			return false, err
		}
	}
	return probeCount > 0, nil
}
