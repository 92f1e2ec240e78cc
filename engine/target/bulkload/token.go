package bulkload

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/internal/retry"
	"github.com/hferry/hferry/engine/staging"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/lua/diag"
)

// acquireToken gets the table's bulk-load token, and records it in the journal before any RPC uses it.
func (l *loader) acquireToken(ctx context.Context, calls []*regionCall) error {
	if l.token != nil {
		return nil
	}
	// The region is random, so that one which is offline does not block the others.
	url, err := l.client.PrepareBulkLoad(ctx, l.tableName, calls[rand.IntN(len(calls))].region)
	if errors.Is(err, hbase.ErrUnsupported) {
		l.token = &bulkToken{id: noToken} // HBase 1 has no PrepareBulkLoad
		return l.allowWorldAccess()
	} else if err != nil {
		return err
	}
	token := &bulkToken{id: staging.GenerateRandomHex(4), URL: url, Table: l.tableName.String()}
	l.tokens[token.id] = token
	record, _ := json.Marshal(token) // cannot fail: only strings
	if _, err := parseToken(record); err != nil {
		return fmt.Errorf("HBase %s: %w", l.client.Version(), err)
	}
	recordPath := l.getEntryPath(journalEntry{token: token.id, kind: kindToken})
	if err := writeAtomically(l.fs, l.directory.GetJournalPath(), recordPath, record); err != nil {
		return err
	}
	info, err := l.fs.Stat(l.getTokenDirectory(token))
	if err != nil {
		return diag.Errorf("HBase's token directory %s is not accessible on the file system of %s: %w",
			url, l.Dir, err).
			WithHint("stage on HBase's own file system, as a user who can traverse its root directory; for a " +
				"standalone HBase on another machine or in a container, use --direct")
	}
	l.token = token
	if !l.fs.GetCapabilities(l.Dir).HadoopOwnership && !vfs.IsOwnedBy(info, "") {
		return l.allowWorldAccess()
	}
	return nil
}

// allowWorldAccess grants access to servers that open files as their own user. Other users can then traverse the job's
// directories but not list them, and can access a file only under its random call id.
func (l *loader) allowWorldAccess() error {
	l.isWorldAccessible = true
	return l.allowTraversal()
}

// allowTraversal lets other users traverse the job's directories, but not list them.
func (l *loader) allowTraversal() error {
	l.isTraversable = true
	if !l.Manifest.Staged {
		return nil
	}
	entries, err := l.fs.List(l.Dir)
	for _, entry := range entries {
		if err == nil && entry.Name() != staging.LockDirectoryName {
			err = l.fs.Chmod(vfs.Join(l.Dir, entry.Name()), entry.Mode().Perm()&0o700)
		}
	}
	if err != nil {
		return err
	}
	root := staging.GetParent(l.Dir)
	info, err := l.fs.Stat(root)
	if err == nil && info.Mode().Perm() == 0o700 {
		err = l.fs.Chmod(root, 0o711)
	}
	for _, dir := range []string{l.Dir, l.directory.GetLockDirectory(), l.directory.GetJournalPath()} {
		err = cmp.Or(err, l.fs.Chmod(dir, 0o711))
	}
	return err
}

// cleanUpTokens asks HBase to delete the token directories, unless one may contain the only copy of a file. Failures
// are ignored, because the directories contain no needed data.
func (l *loader) cleanUpTokens(ctx context.Context) {
	l.delegation.cancelTokens()
	if l.client == nil || !l.isRecovered || l.hasInDoubtFiles() {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	for _, token := range l.tokens {
		name, _ := hbase.ParseTableName(token.Table)
		err := retry.Failover.Run(ctx, 0, func() error {
			regions, err := l.client.ListRegions(ctx, name)
			if err == nil {
				err = l.client.CleanupBulkLoad(ctx, name, regions[rand.IntN(len(regions))], token.URL)
			}
			if err != nil && !hbase.IsTransient(err) {
				err = retry.Permanent(err)
			}
			return err
		})
		if err == nil {
			// If this fails, the next run repeats the cleanup.
			_ = l.fs.RemoveAll(l.getEntryPath(journalEntry{token: token.id, kind: kindToken}))
		}
	}
}

// delegationRenewalInterval is well below a delegation token's default lifetime of one day.
const delegationRenewalInterval = time.Hour

// delegationTokens holds the HDFS delegation tokens with which region servers act as the user under Kerberos.
type delegationTokens struct {
	mu        sync.Mutex
	issued    []*vfs.Token
	current   *hbase.DelegationToken
	issueTime time.Time
}

func (d *delegationTokens) getToken(l *loader) (*hbase.DelegationToken, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.issueTime) < delegationRenewalInterval {
		return d.current, nil
	}
	serverSystem, _ := vfs.Split(l.getServerPath(l.Dir))
	token, err := l.cluster.IssueToken(l.Dir, serverSystem)
	if err != nil {
		return nil, err
	}
	d.issueTime = time.Now()
	if token != nil {
		d.issued = append(d.issued, token)
		d.current = &hbase.DelegationToken{
			Identifier: token.Identifier,
			Password:   token.Password,
			Kind:       token.Kind,
			Service:    token.Service,
		}
	}
	return d.current, nil
}

func (d *delegationTokens) cancelTokens() {
	for _, token := range d.issued {
		_ = token.Cancel() // if this fails, the token expires
	}
}
