package bulkload

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"
	"strconv"

	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/lua/diag"
)

// errRestart reports that Begin has removed an earlier run's directory, and must start again.
var errRestart = errors.New("the job must be restarted")

func (l *loader) getIdentityPath(table *Table) string {
	index := slices.IndexFunc(l.Manifest.Tables, func(t Table) bool { return t.Name == table.Name })
	return l.getEntryPath(journalEntry{key: strconv.Itoa(index), kind: kindTable})
}

// readIdentities reads the journal's table identities. Release 0.1.0 wrote none.
func (l *loader) readIdentities() error {
	for i := range l.Manifest.Tables {
		table := &l.Manifest.Tables[i]
		identity, err := readRecord(l.fs, l.getIdentityPath(table), parseIdentity)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		l.identities[table] = identity
	}
	return nil
}

func parseIdentity(data []byte) (*hbase.TableIdentity, error) {
	var identity hbase.TableIdentity
	return &identity, json.Unmarshal(data, &identity)
}

// recordIdentity writes the current identity of table to the journal.
func (l *loader) recordIdentity(ctx context.Context, table *Table) error {
	name, _ := hbase.ParseTableName(table.Name) // Manifest.validate has parsed the name
	identity, err := l.client.GetTableIdentity(ctx, name)
	if err != nil {
		return err
	}
	data, err := json.Marshal(identity)
	if err != nil {
		return err
	}
	l.identities[table] = &identity
	return writeAtomically(l.fs, l.directory.GetJournalPath(), l.getIdentityPath(table), data)
}

// hasChanged reports whether the load has written cells to table, or may have.
func (l *loader) hasChanged(table *Table) bool {
	return l.hasUntrackedWrites || slices.ContainsFunc(l.files, func(file *loadFile) bool {
		return file.table == table && (file.isLoaded || file.inDoubtCall != nil)
	})
}

// checkTableIdentity returns hbase.ErrTableReplaced if table is not the one that the journal records.
func (l *loader) checkTableIdentity(ctx context.Context, table *Table) error {
	if l.identities[table] == nil {
		return nil
	}
	name, _ := hbase.ParseTableName(table.Name) // Manifest.validate has parsed the name
	return l.client.CheckTableIdentity(ctx, name, *l.identities[table])
}

func (l *loader) checkIdentities(ctx context.Context) error {
	for i := range l.Manifest.Tables {
		if err := l.checkTableIdentity(ctx, &l.Manifest.Tables[i]); err != nil {
			return err
		}
	}
	return nil
}

// isRestartable reports whether the load has changed a table, and every table that it has changed has been replaced.
// Running the job from the start then writes no cell twice.
func (l *loader) isRestartable(ctx context.Context) (restartable bool, err error) {
	for i := range l.Manifest.Tables {
		table := &l.Manifest.Tables[i]
		if !l.hasChanged(table) {
			continue
		}
		err := l.checkTableIdentity(ctx, table)
		if !errors.Is(err, hbase.ErrTableReplaced) {
			return false, err
		}
		restartable = true
	}
	return restartable, nil
}

// wrapReplacementError adds a hint to cause, which is an hbase.ErrTableReplaced.
func (l *loader) wrapReplacementError(ctx context.Context, cause error) error {
	if !l.hasChangedAnyTable() {
		return diag.Wrap(cause).WithHint("run the same command again")
	}
	err := diag.Errorf("%w, and lacks the cells that were loaded before that", cause)
	if !l.Manifest.Staged {
		return err.WithHint("remove %s, write the files again, and load them", l.Dir)
	}
	if isRestartable, _ := l.isRestartable(ctx); isRestartable { // after an error, removal is also a valid fix
		return err.WithHint("run the job's own command again; it starts from the beginning")
	}
	return &BlockedError{Cause: err, Dir: l.Dir}
}

// discardIfReplaced removes a Staged job whose loaded cells have all been lost with their tables, and returns
// errRestart.
func (j *Job) discardIfReplaced(ctx context.Context) (err error) {
	l := newLoader(j)
	l.client, err = j.cluster.ConnectHBase(ctx)
	if err != nil {
		return err
	}
	if err := l.readIdentities(); err != nil {
		return err
	}
	if err := l.checkIdentities(ctx); !errors.Is(err, hbase.ErrTableReplaced) {
		return err
	}
	if l.recoverState(ctx) != nil {
		return nil //nolint:nilerr // Load returns the same error, with the loaded file count
	}
	restartable, err := l.isRestartable(ctx)
	if !restartable {
		return err
	}
	l.cleanUpTokens(ctx)
	if err := j.directory.Remove(); err != nil {
		return err
	}
	j.options.Observer.Log("note: the table was truncated, recreated or restored after an earlier run began to " +
		"load it, so the job starts from the beginning")
	return errRestart
}
