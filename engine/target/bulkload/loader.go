package bulkload

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/internal/retry"
	"github.com/hferry/hferry/engine/staging"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/lua/diag"
)

const (
	maxCallsPerServer  = 4
	maxConcurrentCalls = 64
	// progressTimeout bounds the retries without progress, as while a dead server's regions are reassigned.
	progressTimeout = 5 * time.Minute
	// minRetainedBytes is the total size from which staged files are retained after a load that changed no table.
	minRetainedBytes = 1 << 30
)

// A loadFile is the load state of a file of the manifest, or of a part split from one.
type loadFile struct {
	File
	key   string
	table *Table
	phase int // overlapping files are loaded in successive phases

	isLoaded       bool
	inDoubtCall    *journalEntry // the journal entry of an RPC whose outcome is unknown
	rejectionCount int
}

// A loader is the state of one run's load of a Job.
type loader struct {
	*Job
	client HBase
	files  []*loadFile // in manifest order, with each split file replaced by its parts
	// isRecovered is set once the state of all files is known.
	isRecovered        bool
	hasUntrackedWrites bool                  // cells may have been sent or copied with no file marked loaded
	tokens             map[string]*bulkToken // keyed by token id
	firstStepTime      time.Time             // of an earlier run's first journal entry, if any
	// usesCopy is the set of tables that use a file tracker, under which a file that a failed call has moved to a
	// region is never served. The servers copy their files, and a call is repeated unless it returns loaded=true.
	usesCopy map[*Table]bool
	// identities is nil for a table that has no identity in the journal.
	identities map[*Table]*hbase.TableIdentity

	// The remaining fields describe the table that is being loaded.
	tableName         hbase.TableName
	token             *bulkToken
	isWorldAccessible bool // the servers access the files as their own user
	isTraversable     bool // the servers' own user can stat the files
	delegation        delegationTokens
}

func newLoader(j *Job) *loader {
	return &loader{Job: j, tokens: map[string]*bulkToken{}, usesCopy: map[*Table]bool{},
		identities: map[*Table]*hbase.TableIdentity{}}
}

// Load loads the files that are not yet in their tables. If it fails after this run or an earlier one has changed a
// table, the error is a *PartialError.
func (j *Job) Load(ctx context.Context) error {
	if j.State == Done {
		return nil
	}
	l := newLoader(j)
	isResumed := j.isRetained
	j.isRetained = true
	err := l.loadTables(ctx)
	l.cleanUpTokens(ctx)
	if err == nil {
		err = j.markDone()
	}
	if err == nil {
		j.State = Done
		return nil
	}
	err = j.directory.WrapLockError(err)
	resumeDir := j.Dir
	if errors.Is(err, hbase.ErrTableReplaced) {
		err = l.wrapReplacementError(ctx, err)
		resumeDir = ""
	}
	fileCount, totalBytes, _ := j.Manifest.ComputeTotals()
	if l.hasChangedAnyTable() || isResumed && !l.isRecovered || errors.Is(err, staging.ErrLockLost) {
		return &PartialError{err, l.countLoadedFiles(), max(fileCount, len(l.files)), resumeDir}
	}
	j.isRetained = isResumed || totalBytes >= minRetainedBytes && ctx.Err() == nil
	if j.isRetained && j.Manifest.Staged {
		return &RetainedError{Cause: err, Dir: j.Dir}
	}
	return err
}

func (l *loader) countLoadedFiles() int {
	return l.countFiles(func(file *loadFile) bool { return file.isLoaded })
}

func (l *loader) hasInDoubtFiles() bool {
	return slices.ContainsFunc(l.files, func(file *loadFile) bool { return file.inDoubtCall != nil })
}

// hasChangedAnyTable reports whether the load has written cells, or may have.
func (l *loader) hasChangedAnyTable() bool {
	return l.hasUntrackedWrites || l.countLoadedFiles() > 0 || l.hasInDoubtFiles()
}

func (l *loader) countFiles(matches func(*loadFile) bool) (fileCount int) {
	for _, file := range l.files {
		if matches(file) {
			fileCount++
		}
	}
	return fileCount
}

func (l *loader) loadTables(ctx context.Context) (err error) {
	if err := l.recoverState(ctx); err != nil {
		return err
	}
	if l.client, err = l.cluster.ConnectHBase(ctx); err != nil {
		return err
	}
	if err := l.readIdentities(); err != nil {
		return err
	}
	if err := l.checkFiles(ctx); err != nil {
		return err
	}
	// All tables are checked before any is changed.
	for i := range l.Manifest.Tables {
		if err := l.checkTable(ctx, &l.Manifest.Tables[i]); err != nil {
			return err
		}
	}
	var pendingCellCount int64
	for _, file := range l.files {
		if !file.isLoaded {
			pendingCellCount += file.Cells
		}
	}
	l.options.Observer.Stage("load", pendingCellCount)
	loadTable := l.loadTable
	if l.Manifest.Direct {
		loadTable = l.sendTable
	}
	for i := range l.Manifest.Tables {
		if err := loadTable(ctx, &l.Manifest.Tables[i]); err != nil {
			return err
		}
	}
	return l.checkIdentities(context.WithoutCancel(ctx)) // all cells are loaded, so an interrupt no longer applies
}

// listNextPhase returns the unloaded files of table's first incomplete phase.
func (l *loader) listNextPhase(table *Table) (pendingFiles []*loadFile) {
	for _, file := range l.files {
		switch {
		case file.table != table || file.isLoaded:
		case len(pendingFiles) == 0 || file.phase == pendingFiles[0].phase:
			pendingFiles = append(pendingFiles, file)
		case file.phase < pendingFiles[0].phase:
			pendingFiles = append(pendingFiles[:0], file)
		}
	}
	return pendingFiles
}

// loadTable repeats runAttempt until all files of table are loaded.
func (l *loader) loadTable(ctx context.Context, table *Table) error {
	l.tableName, _ = hbase.ParseTableName(table.Name) // Manifest.validate has parsed the name
	l.token = nil
	if l.usesCopy[table] { // a failed call may have loaded some copies
		if err := l.fs.MkdirAll(l.getEntryPath(journalEntry{kind: kindSending}), 0o700); err != nil {
			return err
		}
		l.hasUntrackedWrites = true
	}
	backoff := retry.Failover.NewBackoff()
	lastProgress := time.Now()
	lastNotice := lastProgress
	for pendingFiles := l.listNextPhase(table); len(pendingFiles) > 0; pendingFiles = l.listNextPhase(table) {
		previousCount := l.countLoadedFiles()
		retryableErr, err := l.runAttempt(ctx, pendingFiles, time.Since(lastProgress))
		if err != nil {
			return err
		}
		if retryableErr == nil || l.countLoadedFiles() > previousCount {
			lastProgress = time.Now()
			lastNotice = lastProgress
			backoff.Reset()
		}
		if retryableErr == nil {
			continue
		}
		if time.Since(lastProgress) > progressTimeout {
			return diag.Errorf("the load timed out after %s without progress: %w", progressTimeout, retryableErr).
				WithHint("check that the cluster is healthy")
		}
		if time.Since(lastNotice) > 15*time.Second {
			lastNotice = time.Now()
			l.options.Observer.Log("retrying the load: " + retryableErr.Error())
		}
		if err := backoff.Wait(ctx); err != nil {
			return err
		}
	}
	return nil
}

// A regionCall is one BulkLoadHFile call: the files for one region.
type regionCall struct {
	region       hbase.Region
	files        []*loadFile
	retryableErr error // the error for which the RPC is retried
}

// runAttempt lists the regions and sends each of pendingFiles once. retryableErr is a failure that another attempt may
// resolve.
func (l *loader) runAttempt(
	ctx context.Context,
	pendingFiles []*loadFile,
	stallDuration time.Duration,
) (retryableErr, err error) {
	regions, err := l.client.ListRegions(ctx, l.tableName)
	if err != nil {
		return nil, err
	}
	// RPCs address regions by name, so after this check none can reach a recreated table.
	if err := l.checkTableIdentity(ctx, pendingFiles[0].table); err != nil {
		return nil, err
	}
	calls, spanningFiles := groupByRegion(regions, pendingFiles)
	if len(spanningFiles) > 0 {
		const format = "splitting %d files at the region boundaries of table %q"
		l.options.Observer.Log(fmt.Sprintf(format, len(spanningFiles), l.tableName))
		return nil, l.splitFiles(ctx, spanningFiles, regions, false)
	}
	err = l.acquireToken(ctx, calls)
	if hbase.IsTransient(err) {
		return err, nil
	}
	if err != nil {
		return nil, err
	}
	if err := l.sendCalls(ctx, calls); err != nil {
		return nil, err
	}
	if err := l.allowSizeChecks(calls); err != nil {
		return nil, err
	}
	var rejectedCalls []*regionCall
	for _, call := range calls {
		if call.retryableErr != nil {
			retryableErr = call.retryableErr
		}
		if errors.Is(call.retryableErr, errRejected) {
			rejectedCalls = append(rejectedCalls, call)
		}
	}
	return retryableErr, l.diagnoseRejections(ctx, rejectedCalls, stallDuration)
}

// groupByRegion returns one call per region, and the files that span a region boundary.
func groupByRegion(regions []hbase.Region, pendingFiles []*loadFile) (calls []*regionCall, spanningFiles []*loadFile) {
	byRegion := map[int]*regionCall{}
	for _, file := range pendingFiles {
		i := findRegionIndex(regions, file.FirstRow)
		if !regions[i].Contains(file.LastRow) {
			spanningFiles = append(spanningFiles, file)
			continue
		}
		if byRegion[i] == nil {
			byRegion[i] = &regionCall{region: regions[i]}
			calls = append(calls, byRegion[i])
		}
		byRegion[i].files = append(byRegion[i].files, file)
	}
	return calls, spanningFiles
}

func findRegionIndex(regions []hbase.Region, row []byte) int {
	return sort.Search(len(regions), func(i int) bool { return bytes.Compare(regions[i].Start, row) > 0 }) - 1
}

// sendCalls sends calls, at most maxCallsPerServer at a time to each server. After an error, it waits for the calls in
// flight.
func (l *loader) sendCalls(ctx context.Context, calls []*regionCall) error {
	byServer := map[string][]*regionCall{}
	for _, call := range calls {
		byServer[call.region.Server] = append(byServer[call.region.Server], call)
	}
	semaphore := make(chan struct{}, maxConcurrentCalls)
	group, groupContext := errgroup.WithContext(ctx)
	for _, queue := range byServer {
		var nextIndex atomic.Int64
		var isServerDown atomic.Bool // the server's other regions wait for the next attempt
		for range min(maxCallsPerServer, len(queue)) {
			group.Go(func() error {
				for i := nextIndex.Add(1) - 1; i < int64(len(queue)); i = nextIndex.Add(1) - 1 {
					call := queue[i]
					if isServerDown.Load() {
						return nil
					}
					semaphore <- struct{}{}
					err := context.Cause(groupContext)
					if err == nil {
						err = l.sendCall(ctx, call)
					}
					<-semaphore
					if err != nil {
						return err
					}
					if hbase.IsTransient(call.retryableErr) && !errors.As(call.retryableErr, new(*hbase.RemoteError)) {
						isServerDown.Store(true)
					}
				}
				return nil
			})
		}
	}
	return group.Wait()
}

// forEachParallel calls operation for all elements, on at most limit goroutines, and returns the first error.
func forEachParallel[T any](
	ctx context.Context,
	limit int,
	elements []T,
	operation func(context.Context, T) error,
) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(limit)
	for _, element := range elements {
		group.Go(func() error {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return operation(ctx, element)
		})
	}
	return group.Wait()
}

func (l *loader) getSourcePath(file *loadFile) string {
	return file.table.getFilePath(l.Dir, file.File)
}

func (l *loader) getEntryPath(entry journalEntry, names ...string) string {
	return vfs.Join(l.directory.GetJournalPath(entry.String()), names...)
}
