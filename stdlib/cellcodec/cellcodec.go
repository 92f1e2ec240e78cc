// Package cellcodec holds the code shared by the schema-based cell encodings in its subpackages: their interface,
// their limits, and exact conversions between a script's values and typed ones.
package cellcodec

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

// A Codec encodes and decodes the values of one schema. It is immutable.
type Codec interface {
	// Encode appends value to dst. Equal values give equal bytes.
	Encode(dst []byte, value lua.Field, budget *Budget) ([]byte, error)
	// Decode reads one value, which must span all of data.
	Decode(data string, options DecodeOptions, budget *Budget) (lua.Field, error)
}

// DecodeOptions are the options of Codec.Decode.
type DecodeOptions struct {
	KeepNull      bool // Avro: a null is lua.Null instead of lua.Nil
	IgnoreUnknown bool // protobuf: skip field numbers that the schema lacks
}

// MaxDepth is the maximum nesting of a value, and the default of protobuf's Java library.
const MaxDepth = 100

// ValueBytes is the estimated memory of one lua.Field in a growing slice.
const ValueBytes = 96

const (
	maxBudgetBytes      = 128 << 20
	minBudgetBytes      = 16 << 20
	budgetBytesPerInput = 4 << 10
)

// ErrTooDeep is the error for a value that exceeds MaxDepth.
var ErrTooDeep = fmt.Errorf("the value is nested more than %d deep", MaxDepth)

// A Budget bounds the memory, and so the time, of one call of a Codec. Exceeding it makes a bad row, whereas
// exceeding --memory, to which onAllocate charges, ends the job.
type Budget struct {
	limitBytes, usedBytes int
	onAllocate            func(bytes int)
}

// NewEncodeBudget returns a Budget that reports each allocation to onAllocate.
func NewEncodeBudget(onAllocate func(bytes int)) *Budget {
	return &Budget{limitBytes: maxBudgetBytes, onAllocate: onAllocate}
}

// NewDecodeBudget is NewEncodeBudget with a lower limit for a small inputSize.
func NewDecodeBudget(inputSize int, onAllocate func(bytes int)) *Budget {
	return &Budget{
		limitBytes: min(maxBudgetBytes, minBudgetBytes+budgetBytesPerInput*inputSize),
		onAllocate: onAllocate,
	}
}

// CheckAvailable returns an error if count items of itemBytes each exceed b. After one error, every call fails.
func (b *Budget) CheckAvailable(count int64, itemBytes int) error {
	if b.usedBytes > b.limitBytes || count > int64((b.limitBytes-b.usedBytes)/itemBytes) {
		b.usedBytes = b.limitBytes + 1
		return fmt.Errorf("the value needs more than %d MiB of memory", b.limitBytes>>20)
	}
	return nil
}

// Allocate counts count items of itemBytes each against b. Call it before allocating them.
func (b *Budget) Allocate(count int64, itemBytes int) error {
	if err := b.CheckAvailable(count, itemBytes); err != nil {
		return err
	}
	b.usedBytes += int(count) * itemBytes
	b.onAllocate(int(count) * itemBytes)
	return nil
}

// AllocateEstimate runs estimate on a temporary Budget, and counts its total against b only if estimate succeeds.
func (b *Budget) AllocateEstimate(estimate func(*Budget) error) error {
	dryRun := Budget{limitBytes: b.limitBytes, usedBytes: b.usedBytes, onAllocate: func(int) {}}
	if err := estimate(&dryRun); err != nil {
		return err
	}
	return b.Allocate(int64(dryRun.usedBytes-b.usedBytes), 1)
}

// A pathError is an error in a nested value.
type pathError struct {
	path string
	err  error
}

func (e *pathError) Error() string {
	return "field " + lua.EscapeUnprintable(strings.TrimPrefix(e.path, ".")) + ": " + e.err.Error()
}

func (e *pathError) Unwrap() error { return e.err }

func prependPath(err error, segment string) error {
	if errors.Is(err, ErrTooDeep) {
		return err
	}
	if inner, ok := errors.AsType[*pathError](err); ok {
		return &pathError{segment + inner.path, inner.err}
	}
	return &pathError{segment, err}
}

// WrapFieldError adds the name of a record's field to the path of err.
func WrapFieldError(err error, name string) error { return prependPath(err, "."+name) }

// WrapItemError adds the zero-based index of a list item to the path of err, as Lua numbers it.
func WrapItemError(err error, index int) error {
	return prependPath(err, "["+strconv.Itoa(index+1)+"]")
}

// WrapEntryError adds a map key to the path of err.
func WrapEntryError(err error, key lua.Field) error { return prependPath(err, "["+Describe(key)+"]") }

// NewTypeError returns the error for a value that is not of the expected type.
func NewTypeError(expected string, value lua.Field) error {
	return fmt.Errorf("%s expected, got %s", expected, Describe(value))
}

// NewUnknownNameError returns the error for a name that is not among the validNames of the type typeName. kind is
// "field" or "symbol".
func NewUnknownNameError(typeName, kind string, name lua.Field, validNames []string) error {
	return &unknownNameError{typeName, kind, name, validNames}
}

// An unknownNameError searches for a similar name only when it is shown, since a union discards many such errors.
type unknownNameError struct {
	typeName, kind string
	name           lua.Field
	validNames     []string
}

func (e *unknownNameError) Error() string {
	return fmt.Sprintf("%s has no %s %s", lua.EscapeUnprintable(e.typeName), e.kind, Describe(e.name))
}

// ListHints implements diag.Hinter.
func (e *unknownNameError) ListHints() []string {
	if closestName := diag.FindClosestName(e.name.Text, e.validNames); closestName != "" {
		return []string{"did you mean " + lua.Quote(closestName) + "?"}
	}
	return []string{"add the " + e.kind + " to the schema, or omit it"}
}

// Describe formats value for an error message.
func Describe(value lua.Field) string {
	switch value.Kind {
	case lua.String:
		return lua.Quote(value.Text)
	case lua.Number:
		return lua.FormatNumber(value.Number)
	case lua.Bool:
		return strconv.FormatBool(value.Number != 0)
	case lua.List:
		return "a list"
	case lua.Map:
		return "a table"
	default:
		return "nil"
	}
}

// NewDuplicateKeyError returns the error for a map that has key twice.
func NewDuplicateKeyError(key lua.Field) error {
	return fmt.Errorf("a map has the key %s twice", Describe(key))
}
