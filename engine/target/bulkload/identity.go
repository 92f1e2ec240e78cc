package bulkload

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hferry/hferry/engine/fingerprint"
	"github.com/hferry/hferry/engine/staging"
	"github.com/hferry/hferry/engine/vfs"
)

// selectDirectory returns the job's directory under root. An unfinished job of release 0.1.0 is named by its own
// fingerprint.
func selectDirectory(fsys vfs.FS, root, clusterID string, options Options) (string, error) {
	if options.JobID == "" && options.Fingerprint != nil && !options.isDerivedKey {
		keys, err := options.Fingerprint.ListV1Keys()
		if err != nil {
			return "", err
		}
		for _, key := range keys {
			dir := vfs.Join(root, staging.FormatJobName("", key, clusterID))
			exists, err := vfs.Exists(fsys, dir)
			if exists || err != nil {
				return dir, err
			}
		}
	}
	return vfs.Join(root, staging.FormatJobName(options.JobID, options.Key, clusterID)), nil
}

// A ChangedError reports that a job directory belongs to a job that differs from this run's.
type ChangedError struct {
	JobID string
	// UnfinishedDir is the directory of the earlier job. It is empty if that job is done.
	UnfinishedDir string

	components []fingerprint.Component // those that changed; empty if the manifest has none
}

func (e *ChangedError) listChanges() string {
	const maxListed = 5
	if len(e.components) == 0 {
		return "the input, the script or the settings"
	}
	var names []string
	for _, component := range e.components[:min(len(e.components), maxListed)] {
		names = append(names, component.String())
	}
	if len(e.components) > maxListed {
		names = append(names, fmt.Sprintf("and %d more", len(e.components)-maxListed))
	}
	return strings.Join(names, ", ")
}

func (e *ChangedError) Error() string {
	return fmt.Sprintf("job %q has changed since its first run: %s", e.JobID, e.listChanges())
}

// checkIdentity returns a *ChangedError unless the manifest describes the job of this run.
func (j *Job) checkIdentity(ctx context.Context) (err error) {
	var changed []fingerprint.Component
	var isSame bool
	switch current := j.options.Fingerprint; {
	case current == nil:
		isSame = j.Manifest.Fingerprint == j.options.Key
	case j.Manifest.Components == nil:
		var keys []string
		keys, err = current.ListV1Keys()
		isSame = slices.Contains(keys, j.Manifest.Fingerprint)
	default:
		changed, err = current.Diff(ctx, j.Manifest.Components)
		isSame = len(changed) == 0
	}
	if isSame || err != nil {
		return err
	}
	mismatch := &ChangedError{JobID: j.options.JobID, components: changed}
	if j.State == Staged {
		mismatch.UnfinishedDir = j.Dir
	}
	return mismatch
}
