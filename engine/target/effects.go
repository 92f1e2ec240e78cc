package target

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// A SideEffectError means that a job failed after it had made changes, other than loading its own cells, that remain.
type SideEffectError struct {
	Cause   error
	Effects []string // each is a phrase, such as `created table "t"`
	// CellsChanged means that the run finished an earlier run's load.
	CellsChanged bool
}

func (e *SideEffectError) Error() string {
	return fmt.Sprintf("%s\nbefore it stopped, the job %s", DescribeCause(e.Cause), strings.Join(e.Effects, ", and "))
}

func (e *SideEffectError) Unwrap() error { return e.Cause }

// DescribeCause returns the message of err, or "interrupted" if err is a cancellation.
func DescribeCause(err error) string {
	if errors.Is(err, context.Canceled) {
		return "interrupted"
	}
	return err.Error()
}

// SideEffects collects the changes that remain if the job fails.
type SideEffects struct {
	descriptions []string
	CellsChanged bool
}

// Add records a change, whose description is in the past tense.
func (s *SideEffects) Add(description string) { s.descriptions = append(s.descriptions, description) }

// AddRequest adds the effect of a request that returned err. HBase may complete a request after the client has
// cancelled it.
func (s *SideEffects) AddRequest(err error, description string) {
	if err == nil {
		s.Add(description)
	} else if errors.Is(err, context.Canceled) {
		s.Add("possibly " + description)
	}
}

// WrapError returns err as a *SideEffectError if there are side effects, unless err already reports a partial load.
func (s *SideEffects) WrapError(err error) error {
	if err == nil || IsPartialWrite(err) || len(s.descriptions) == 0 {
		return err
	}
	return &SideEffectError{Cause: err, Effects: s.descriptions, CellsChanged: s.CellsChanged}
}

// A PartialWriter is an error that occurred after the job had begun to write its cells.
type PartialWriter interface {
	error
	MarkPartialWrite()
}

// IsPartialWrite reports whether err indicates that the job has changed cells.
func IsPartialWrite(err error) bool {
	_, isPartial := errors.AsType[PartialWriter](err)
	effects, hasEffects := errors.AsType[*SideEffectError](err)
	return isPartial || hasEffects && effects.CellsChanged
}
