package mapper

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/stdlib"
)

// Counts are the part of a job's report that map and reduce produce. Puts and Deletes count cells and delete markers,
// excluding those of bad rows.
type Counts struct {
	RowsRead      int64              `json:"rows_read"`
	RowsRejected  int64              `json:"rows_rejected"`
	RowsEmitted   int64              `json:"rows_emitted"`
	ValuesGrouped int64              `json:"values_grouped,omitzero"`
	GroupsReduced int64              `json:"groups_reduced,omitzero"`
	Puts          int64              `json:"puts"`
	Deletes       int64              `json:"deletes"`
	Expired       int64              `json:"expired"`
	Counters      map[string]float64 `json:"counters"`
}

// Add adds other to c.
func (c *Counts) Add(other Counts) {
	c.RowsRead += other.RowsRead
	c.RowsRejected += other.RowsRejected
	c.RowsEmitted += other.RowsEmitted
	c.ValuesGrouped += other.ValuesGrouped
	c.GroupsReduced += other.GroupsReduced
	c.Puts += other.Puts
	c.Deletes += other.Deletes
	c.Expired += other.Expired
	if c.Counters == nil {
		c.Counters = map[string]float64{}
	}
	for name, value := range other.Counters {
		c.Counters[name] += value
	}
}

// A Summary is the serializable part of a Result. Merge is commutative and associative.
type Summary struct {
	Counts
	// CounterSums has the unrounded value of each of Counts.Counters.
	CounterSums map[string]*ExactSum
	// Samples are the first bad rows of the input.
	Samples []Sample
	// Checks must pass after they have been merged for the whole input.
	Checks stdlib.InputChecks
	// Shapes is needed to decode the grouped values.
	Shapes lua.Shapes
	// ValuesReduced counts the grouped values that reduce has read or skipped.
	ValuesReduced int64
}

// Merge adds other to s.
func (s *Summary) Merge(other Summary) {
	s.Add(other.Counts)
	s.ValuesReduced += other.ValuesReduced
	s.Samples = mergeSamples(s.Samples, other.Samples)
	s.Checks.Merge(other.Checks)
	if s.Shapes == nil {
		s.Shapes = lua.Shapes{}
	}
	maps.Copy(s.Shapes, other.Shapes)
	if s.CounterSums == nil {
		s.CounterSums = map[string]*ExactSum{}
	}
	for name, addend := range other.CounterSums {
		sum := cmp.Or(s.CounterSums[name], &ExactSum{})
		sum.AddSum(addend)
		s.CounterSums[name] = sum
		s.Counters[name] = sum.Float64()
	}
}

// A Sample is the error message of a bad row.
type Sample struct {
	Sequence uint64 // the Sequence of the row's batch
	Message  string
}

const maxSamples = 5

// mergeSamples returns the maxSamples entries of a and b with the lowest Sequence.
func mergeSamples(a, b []Sample) []Sample {
	samples := slices.Concat(a, b)
	slices.SortStableFunc(samples, func(x, y Sample) int { return cmp.Compare(x.Sequence, y.Sequence) })
	return samples[:min(len(samples), maxSamples)]
}
