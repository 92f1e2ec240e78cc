package target

import (
	"cmp"

	"github.com/hferry/hferry/engine/export"
	"github.com/hferry/hferry/engine/outputs"
	"github.com/hferry/hferry/engine/query"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib"
)

// Options select and configure a Target.
type Options struct {
	// Table is --table, and ScriptTable the script's output.table, which the engine sets.
	Table, ScriptTable string
	Out                string // a directory for HFiles that are not loaded
	Export             string
	Direct             bool
	DryRun             bool
	Verify             bool
	// PreviewRows, if not 0, prints the cells of that many rows in PreviewStyle.
	PreviewRows  int64
	PreviewStyle query.Style
	// Terminal means that standard output is a terminal.
	Terminal bool
	// ClusterConfigured means that flags or the environment name a cluster. The engine sets it.
	ClusterConfigured bool

	// Splits and Family configure a table created by --create, or HFiles that are written without a cluster.
	Splits  [][]byte
	Family  stdlib.FamilyOptions
	Create  bool
	Regions int

	Backup            string
	JobID, Staging    string
	IgnoreReplication bool
}

// GetDefaultTable returns the table of a put that names none, or "".
func (o Options) GetDefaultTable() string { return cmp.Or(o.Table, o.ScriptTable) }

// HasLayout reports whether split keys or family settings are given.
func (o Options) HasLayout() bool { return o.Splits != nil || o.Family != stdlib.FamilyOptions{} }

// GetStdoutFormat returns the format of rows that are emitted to standard output.
func (o Options) GetStdoutFormat() *export.Format {
	if o.Terminal {
		return new(export.Terminal)
	}
	return new(export.TSV)
}

// CompleteRequirements validates o for a Target of the run command, and adds the requirements that those have in
// common.
func (o Options) CompleteRequirements(requirements Requirements) (Requirements, error) {
	switch {
	case !requirements.UsesCluster && (o.Direct || o.Create || o.Backup != "" || o.JobID != ""):
		return requirements, diag.Usagef("the job names no table").WithHint("add --table NS:TABLE")
	case !requirements.UsesCluster && o.Out == "" && o.Export == "":
		return requirements, diag.Usagef("the job has no target").
			WithHint("add --table NS:TABLE, --out DIR or --export FILE; `hferry preview` needs none")
	case o.HasLayout() && !o.Create && (requirements.UsesCluster || o.Out == ""):
		return requirements, diag.Usagef("--splits, --compression, --encoding and --bloom are for --create, " +
			"or for --out with no --table").WithHint("omit them: an existing table's regions and settings are used")
	}
	requirements.UsesClusterClock = requirements.UsesCluster
	requirements.LimitsTimestamps = requirements.UsesCluster
	if o.Export == outputs.Stdout {
		requirements.Export = o.GetStdoutFormat()
	} else if o.Export != "" {
		format, err := export.DetectFormat(o.Export)
		if err != nil {
			return requirements, diag.Usagef("%w", err)
		}
		requirements.Export = &format
	}
	return requirements, nil
}
