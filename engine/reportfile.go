package engine

import (
	"encoding/json"
	"io"

	"github.com/hferry/hferry/engine/report"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/lua/diag"
)

// RunWithReport calls run, and writes its report to j.ReportFile even if it fails. The returned report is not nil.
func (j *Job) RunWithReport(run func() (*report.Report, error)) (*report.Report, error) {
	var file *vfs.PendingFile
	if j.ReportFile != "" {
		var err error
		if file, err = vfs.CreatePending(j.Cluster.Files(), j.ReportFile, vfs.PendingOptions{}); err != nil {
			return report.New(), err
		}
		defer file.Abort()
	}
	result, err := run()
	if result == nil {
		result = report.New()
	}
	result.Error = diag.Render(err)
	if file == nil || diag.IsUsage(err) { // the invalid argument may be the report's path
		return result, err
	}
	writeErr := file.WriteAll(func(w io.Writer) error {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(result)
	})
	if writeErr == nil {
		writeErr = file.Commit()
	}
	if writeErr != nil { // the exit code must still indicate whether the table was modified
		j.Observer.Log("warning: " + diag.Render(writeErr))
	}
	return result, err
}
