package bulkload

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime"

	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/progress"
	"github.com/hferry/hferry/engine/staging"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/lua/diag"
)

// DirectoryOptions configures LoadDirectory.
type DirectoryOptions struct {
	Table        string // required unless the manifest names the tables
	Unreplicated bool   // as in CheckOptions
	// SkipValidation disables reading every cell of files that another program wrote or that are uploaded.
	SkipValidation bool
	Staging        string
	Observer       progress.Observer
}

// ErrNeedsTable reports that neither the manifest nor the options name the table.
var ErrNeedsTable = errors.New("the directory has no manifest that names its table")

// LoadDirectory loads the HFiles in dir, or resumes their load. Files on HBase's file system are moved into the table.
// Other files are copied, and dir is unchanged. wasLoaded is true if an earlier run completed the load.
func LoadDirectory(
	ctx context.Context,
	c Cluster,
	dir string,
	options DirectoryOptions,
) (manifest *Manifest, wasLoaded bool, err error) {
	options.Observer = getObserver(options.Observer)
	if options.Table != "" {
		name, err := hbase.ParseTableName(options.Table)
		if err != nil {
			return nil, false, err
		}
		options.Table = name.String()
	}
	if dir, err = staging.QualifyPath(c, dir, "file://"); err != nil {
		return nil, false, err
	}
	j, err := openDirectory(ctx, c, dir, options)
	if err != nil {
		return nil, false, err
	}
	defer j.Close()
	wasLoaded = j.State == Done
	return j.Manifest, wasLoaded, j.Load(ctx)
}

// openDirectory returns a job that is Staged or Done.
func openDirectory(ctx context.Context, c Cluster, dir string, options DirectoryOptions) (_ *Job, err error) {
	if err := checkDirectory(c.Files(), dir); err != nil {
		return nil, err
	}
	j := newJob(c, dir, Options{Staging: options.Staging, Observer: options.Observer})
	j.isRetained = true
	isLocked, err := j.resumeDirectory(ctx)
	if err != nil {
		j.directory.Detach()
		return nil, err
	}
	defer func() {
		if err != nil {
			j.Close()
		}
	}()
	if j.State != New && j.Manifest.Cluster != "" {
		return j, j.checkResumed(ctx, options.Table)
	}
	if isLocked && staging.IsJobDirectory(dir) {
		return nil, diag.Errorf("%s: the job ended before it had written all its files, and loaded no cells", dir).
			WithHint("run the job again")
	}
	manifest, isValidated, err := prepareManifest(ctx, c, dir, options)
	if err != nil {
		return nil, err
	}
	if !isLocked && j.fs.GetCapabilities(dir).Shared {
		// IsOnHBaseFS requires a path that exists on only one file system. dir may exist on both, so use an HFile.
		firstPath := manifest.getFirstPath(dir)
		if isLocked, err = staging.IsOnHBaseFS(ctx, c, firstPath); err == nil && isLocked {
			err = j.createJournal()
		}
		if err != nil {
			return nil, err
		}
	}
	if !isLocked {
		j.directory.Detach()
		return uploadFiles(ctx, c, dir, manifest, isValidated, options)
	}
	if err := forEachFile(ctx, manifest, func(table *Table, file File) error {
		if isValidated {
			return nil
		}
		return verifyFile(j.fs, table.getFilePath(dir, file), file, false)
	}); err != nil {
		return nil, err
	}
	return j, j.commitManifest(ctx, manifest)
}

func (manifest *Manifest) getFirstPath(dir string) string {
	for _, table := range manifest.Tables {
		for _, file := range table.Files {
			return table.getFilePath(dir, file)
		}
	}
	return dir
}

func (j *Job) createJournal() error {
	isCreated, err := j.directory.CreateJournal()
	if err != nil {
		return diag.Wrap(err).WithHint("a load moves the files out of %s, so run it as a user with write access", j.Dir)
	}
	if !isCreated {
		return fmt.Errorf("%s: %w", j.Dir, &staging.BusyError{Owner: "another process"})
	}
	return nil
}

func (j *Job) checkResumed(ctx context.Context, table string) error {
	names := j.Manifest.ListTableNames()
	if table != "" && (len(names) != 1 || names[0] != table) {
		return diag.Errorf("%s belongs to a load into %q that has already started, not into %q", j.Dir, names, table).
			WithHint("omit --table")
	}
	if j.State == Done && !j.Manifest.Staged {
		for _, table := range j.Manifest.Tables {
			if added, err := listFamilyFiles(j.fs, table.getDirectory(j.Dir)); err != nil || len(added) > 0 {
				return cmp.Or[error](err, diag.Errorf("%s was already loaded, but contains new files", j.Dir).
					WithHint("remove its %s and %s to load them", manifestName, doneMarkerName))
			}
		}
	}
	client, err := j.cluster.ConnectHBase(ctx)
	if err != nil {
		return err
	}
	return j.checkCluster(client.ID())
}

// prepareManifest reads or builds the manifest of a directory whose load has not started, and checks its tables.
// isValidated is true if it has validated the HFiles by reading them.
func prepareManifest(
	ctx context.Context,
	c Cluster,
	dir string,
	options DirectoryOptions,
) (manifest *Manifest, isValidated bool, err error) {
	if manifest, err = readManifest(c.Files(), dir); err != nil {
		return nil, false, err
	}
	isValidated = manifest == nil
	if isValidated {
		if options.Table == "" {
			return nil, false, fmt.Errorf("%s: %w", dir, ErrNeedsTable)
		}
		// The table is checked first, because reading the files is slow.
		if err := checkManifestTable(ctx, c, &Table{Name: options.Table}, options); err != nil {
			return nil, false, err
		}
		manifest, err = buildManifest(ctx, c.Files(), dir, options)
	} else {
		err = checkUnlistedFiles(c.Files(), dir, manifest)
	}
	if err != nil {
		return nil, false, err
	}
	if len(manifest.Tables) == 1 {
		manifest.Tables[0].Name = cmp.Or(options.Table, manifest.Tables[0].Name)
	} else if options.Table != "" && len(manifest.Tables) > 1 {
		return nil, false, diag.Errorf("%s contains files for several tables: %q", dir, manifest.ListTableNames()).
			WithHint("omit --table")
	}
	for i := range manifest.Tables {
		if manifest.Tables[i].Name == "" {
			return nil, false, fmt.Errorf("%s: %w", dir, ErrNeedsTable)
		}
		if err := checkManifestTable(ctx, c, &manifest.Tables[i], options); err != nil {
			return nil, false, err
		}
	}
	manifest.Staged = false
	return manifest, isValidated, nil
}

func checkManifestTable(ctx context.Context, c Cluster, table *Table, options DirectoryOptions) error {
	name, _ := hbase.ParseTableName(table.Name) // the manifest or LoadDirectory has validated it
	return CheckTable(ctx, c, name, CheckOptions{Families: table.listFamilies(), Unreplicated: options.Unreplicated})
}

// uploadFiles copies the files of manifest to a job directory, whose name is the same for a rerun.
func uploadFiles(
	ctx context.Context,
	c Cluster,
	dir string,
	manifest *Manifest,
	isValidated bool,
	options DirectoryOptions,
) (*Job, error) {
	listing, _ := json.Marshal(manifest.Tables) // cannot fail: only strings and numbers
	key := staging.HashStrings(dir, string(listing), fmt.Sprint(manifest.Timestamp))
	j, err := Begin(
		ctx,
		c,
		Options{Key: key, Table: options.Table, Staging: options.Staging, Observer: options.Observer},
	)
	if err != nil || j.State != New {
		return j, err
	}
	_, totalBytes, _ := manifest.ComputeTotals()
	options.Observer.Stage("upload", totalBytes)
	err = forEachFile(ctx, manifest, func(table *Table, file File) error {
		if !isValidated {
			if err := verifyFile(j.fs, table.getFilePath(dir, file), file, !options.SkipValidation); err != nil {
				return err
			}
		}
		if err := j.fs.MkdirAll(vfs.Join(table.getDirectory(j.Dir), file.Family), 0o755); err != nil {
			return err
		}
		return copyFile(ctx, j.fs, table.getFilePath(dir, file), table.getFilePath(j.Dir, file), options.Observer)
	})
	if err == nil {
		err = j.Commit(*manifest)
	}
	if err != nil {
		j.Close()
		return nil, err
	}
	return j, nil
}

func forEachFile(ctx context.Context, manifest *Manifest, operation func(*Table, File) error) error {
	for i := range manifest.Tables {
		table := &manifest.Tables[i]
		processFile := func(_ context.Context, file File) error { return operation(table, file) }
		if err := forEachParallel(ctx, 2*runtime.GOMAXPROCS(0), table.Files, processFile); err != nil {
			return err
		}
	}
	return nil
}

func copyFile(ctx context.Context, fsys vfs.FS, from, to string, observer progress.Observer) error {
	source, err := fsys.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	destination, err := fsys.Create(to)
	if err != nil {
		return err
	}
	buffer := make([]byte, 256<<10)
	for {
		// The wrapper hides io.ReaderFrom, which would ignore buffer.
		byteCount, err := io.CopyBuffer(struct{ io.Writer }{destination}, io.LimitReader(source, 8<<20), buffer)
		observer.Advance(byteCount)
		if byteCount == 0 || err != nil || ctx.Err() != nil {
			return cmp.Or(err, context.Cause(ctx), destination.Close())
		}
	}
}
