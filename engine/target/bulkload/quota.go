package bulkload

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/staging"
	"github.com/hferry/hferry/lua/diag"
)

// With hbase.quota.enabled, a region server reads each file's size as its own user before it acts as the caller.
// A client's site file need not have that key, so directories stay private until a server reports the failure.

const sizeProbeTimeout = 10 * time.Second

// allowSizeChecks makes the job's directories traversable if one of calls failed the server's file size check.
func (l *loader) allowSizeChecks(calls []*regionCall) error {
	for _, call := range calls {
		if !errors.Is(call.retryableErr, hbase.ErrFileSizeUnreadable) {
			continue
		}
		if !l.isTraversable {
			return l.allowTraversal()
		}
		return addTraversalHint(call.retryableErr, l.Dir)
	}
	return nil
}

func addTraversalHint(err error, dir string) error {
	const hint = "give HBase's user the execute permission on %s and all its parents, " +
		"or use --staging with a directory under /tmp"
	return diag.Wrap(err).WithHint(hint, dir)
}

// probeSizeChecks returns an error if the size check would fail at a directory that allowTraversal does not modify.
//
// The mode alone is inconclusive, because HBase's user may be a superuser, a group member or in an ACL. So if a parent
// is private, a server is asked to load a directory into an invalid family. It stats the path first, and loads nothing.
// For a table that does not exist yet, the load itself reports the failure, and keeps the files.
func (j *Job) probeSizeChecks(ctx context.Context) error {
	probePath := j.Dir
	if root := staging.GetParent(j.Dir); j.hasMode(root, 0o700) { // allowTraversal modifies it
		probePath = root
	}
	privateParent := j.findPrivateParent(probePath)
	table, err := hbase.ParseTableName(j.options.Table)
	if privateParent == "" || err != nil {
		return nil
	}
	client, err := j.cluster.ConnectHBase(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, sizeProbeTimeout)
	defer cancel()
	regions, err := client.ListRegions(ctx, table)
	if err == nil {
		request := hbase.BulkLoad{Files: []hbase.FamilyFile{{Family: ".hferry-probe", Path: probePath}}}
		_, err = client.BulkLoad(ctx, table, regions[0], request)
	}
	if !errors.Is(err, hbase.ErrFileSizeUnreadable) {
		return nil
	}
	err = diag.Errorf("can't stage files in %s: with hbase.quota.enabled, HBase's own user must be able to stat them",
		staging.GetParent(j.Dir))
	return addTraversalHint(err, privateParent)
}

func (j *Job) hasMode(path string, mode fs.FileMode) bool {
	info, err := j.fs.Stat(path)
	return err == nil && info.Mode().Perm() == mode
}

// findPrivateParent returns the nearest ancestor of url that other users can't traverse, or "".
func (j *Job) findPrivateParent(url string) string {
	for parent := staging.GetParent(url); parent != url; parent = staging.GetParent(url) {
		if staging.IsPrivate(j.fs, parent) {
			return parent
		}
		url = parent
	}
	return ""
}
