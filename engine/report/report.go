// Package report defines the counts of a job. The JSON keys are a stored format: --report and manifests contain them.
package report

import (
	"github.com/hferry/hferry/engine/extsort"
	"github.com/hferry/hferry/engine/mapper"
	"github.com/hferry/hferry/lua/diag"
)

// A Report holds the counts of the stages that have run.
type Report struct {
	mapper.Counts
	Overwritten  int64   `json:"overwritten"`
	CellsWritten int64   `json:"cells_written"`
	Files        int     `json:"files"`
	Bytes        int64   `json:"bytes"`
	Timestamp    int64   `json:"timestamp"`
	Seconds      float64 `json:"seconds"`

	Tables []*Table `json:"tables,omitempty"`
	// AlreadyDone means that an earlier run with the same job id had finished. The counts are that run's.
	AlreadyDone bool `json:"already_done,omitempty"`
	// Matches, Differences and FirstDifferences are set by verify.
	Matches          int64    `json:"matches,omitempty"`
	Differences      int64    `json:"differences,omitempty"`
	FirstDifferences []string `json:"-"`
	FirstRejects     []string `json:"-"`
	Error            string   `json:"error,omitempty"`

	merged extsort.Counts
}

// A Table is the part of a Report for one target table.
type Table struct {
	Name    string   `json:"name"`
	Created bool     `json:"created,omitempty"`
	Backup  string   `json:"backup,omitempty"`
	Regions []Region `json:"-"`
}

// A Region is a region's start key and the total size of its HFiles.
type Region struct {
	Start []byte
	Bytes int64
}

// New returns an empty Report.
func New() *Report { return &Report{Counters: map[string]float64{}} }

// SetMergeCounts adds the counts of a merge of all tables, and removes those of the previous merge.
func (r *Report) SetMergeCounts(counts extsort.Counts) {
	r.CellsWritten += counts.Written - r.merged.Written
	r.Overwritten += counts.Overwritten - r.merged.Overwritten
	r.Deletes += counts.AddedMarkers - r.merged.AddedMarkers
	r.merged = counts
}

// GetMergeCounts returns the last argument of SetMergeCounts.
func (r *Report) GetMergeCounts() extsort.Counts { return r.merged }

// EstimateMergedCells returns the approximate number of cells that a merge of all tables produces.
func (r *Report) EstimateMergedCells() int64 { return r.Puts + r.Deletes - r.Overwritten }

// VerifyCellCounts checks that every cell of the map stage was either written or overwritten.
func (r *Report) VerifyCellCounts() error {
	input, output := r.Puts+r.Deletes, r.CellsWritten+r.Overwritten
	if input != output {
		return diag.Errorf("cell count mismatch: sort input %d, output %d", input, output).
			WithHint("check the disk under --tmp, and report this as a bug")
	}
	return nil
}
