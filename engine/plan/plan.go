// Package plan defines the description of a job that the driver and all its tasks share.
package plan

import (
	"math"

	"github.com/hferry/hferry/engine/export"
	"github.com/hferry/hferry/engine/source"
)

// A Plan determines the result of mapping any split. It holds only serializable data, and is passed by value: neither
// it nor its maps and slices are modified after the driver has built it.
type Plan struct {
	ScriptName, ScriptSource string
	Params                   map[string]string
	// Timestamp is the job timestamp. Clock is the real time at the start, which TTLs are compared with. Both are in
	// ms.
	Timestamp, Clock int64
	Source           source.Options
	// Export is the format of emitted rows, or nil if emit is an error.
	Export  *export.Format
	Rejects RejectPolicy
	// MaxRows, if not 0, limits the job to the first rows of the input.
	MaxRows int64

	// FileDirectory is where the merge stage will write HFiles, if that is known before the map stage.
	FileDirectory string
	// DiscardFiles means that the merge stage will encode HFiles and not store them.
	DiscardFiles bool

	// Workers and Memory apply to each process.
	Workers int
	Memory  int64
}

// A RejectPolicy determines what happens to bad rows. With the zero value, the first one fails the job.
type RejectPolicy struct {
	// Keep continues after a bad row, and writes it to File if that is set.
	Keep bool
	File string
	// Max limits the bad rows, as a count or as a percentage of the rows read. A negative Max selects the default
	// limit.
	Max     float64
	Percent bool
}

// GetCountLimit returns the number of bad rows above which the map stage can stop early.
func (p RejectPolicy) GetCountLimit() int64 {
	if p.Max < 0 || p.Percent {
		return math.MaxInt64
	}
	return int64(p.Max)
}
