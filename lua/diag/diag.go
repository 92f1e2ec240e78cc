// Package diag defines the error type of every package above hfile: a location, a cause and hints.
//
// Hints are not part of an error's message, so they survive wrapping with %w. Render formats both for the user.
package diag

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// An Error is a user-facing error with an optional location and hints.
type Error struct {
	Location string // such as orders.csv:3; empty if there is none
	Cause    error
	Hints    []string // alternative fixes, the most likely first
	// Usage marks an invalid command line, which no retry can fix.
	Usage bool
}

// A Hinter is an error with hints. Errors from hfile, which cannot import diag, and Lua errors implement it.
type Hinter interface {
	ListHints() []string
}

// Errorf returns an Error whose cause is fmt.Errorf(format, args...).
func Errorf(format string, args ...any) *Error { return &Error{Cause: fmt.Errorf(format, args...)} }

// Usagef is Errorf for an invalid command line.
func Usagef(format string, args ...any) *Error {
	return &Error{Cause: fmt.Errorf(format, args...), Usage: true}
}

// Wrap returns an Error with the given cause, which must not be nil.
func Wrap(cause error) *Error { return &Error{Cause: cause} }

// WithHint appends a hint to e, and returns e.
func (e *Error) WithHint(format string, args ...any) *Error {
	e.Hints = append(e.Hints, fmt.Sprintf(format, args...))
	return e
}

// WithLocation sets the location of e, and returns e.
func (e *Error) WithLocation(format string, args ...any) *Error {
	e.Location = fmt.Sprintf(format, args...)
	return e
}

func (e *Error) Error() string {
	if e.Location == "" {
		return e.Cause.Error()
	}
	return e.Location + ": " + e.Cause.Error()
}

func (e *Error) Unwrap() error { return e.Cause }

// ListHints implements Hinter.
func (e *Error) ListHints() []string { return e.Hints }

// ListHints returns the distinct hints in the tree of err, innermost first.
func ListHints(err error) []string {
	var hints []string
	switch wrapper := err.(type) { //nolint:errorlint // ListHints unwraps the error tree itself
	case interface{ Unwrap() error }:
		hints = ListHints(wrapper.Unwrap())
	case interface{ Unwrap() []error }:
		for _, cause := range wrapper.Unwrap() {
			hints = appendDistinct(hints, ListHints(cause))
		}
	}
	if hinter, ok := err.(Hinter); ok { //nolint:errorlint // ListHints unwraps the error tree itself
		hints = appendDistinct(hints, hinter.ListHints())
	}
	return hints
}

func appendDistinct(hints, additions []string) []string {
	for _, hint := range additions {
		if hint != "" && !slices.Contains(hints, hint) {
			hints = append(hints, hint)
		}
	}
	return hints
}

// IsUsage reports whether err or an error that it wraps has Usage set.
func IsUsage(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && (e.Usage || IsUsage(e.Cause))
}

// Render returns the message of err, followed by one line for each hint. It returns "" for nil.
func Render(err error) string {
	if err == nil {
		return ""
	}
	var text strings.Builder
	text.WriteString(err.Error())
	label := "fix"
	for _, hint := range ListHints(err) {
		fmt.Fprintf(&text, "\n  %s: %s", label, hint)
		label = "or"
	}
	return text.String()
}

// A Record is the serializable form of an error.
type Record struct {
	Message string
	Hints   []string
}

// NewRecord returns the message and the hints of err.
func NewRecord(err error) *Record { return &Record{Message: err.Error(), Hints: ListHints(err)} }

// ToError returns an error for which Render prints r.Message and r.Hints.
func (r *Record) ToError() error { return &Error{Cause: errors.New(r.Message), Hints: r.Hints} }
