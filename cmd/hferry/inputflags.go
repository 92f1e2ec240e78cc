package main

import (
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/stdlib"
)

// inputFlags are the keys of a script's `input`. A flag that is set overrides the script.
type inputFlags struct {
	overrides []func(*stdlib.Input)
}

// apply overrides the fields of in whose flags were set.
func (f *inputFlags) apply(in *stdlib.Input) {
	for _, override := range f.overrides {
		override(in)
	}
}

// buildInput returns an Input that has only the flags' values.
func (f *inputFlags) buildInput() (in stdlib.Input) {
	f.apply(&in)
	return in
}

// newFieldSetter returns a flag handler that converts its argument with parse and assigns the result to field.
func newFieldSetter[T any](f *inputFlags, parse func(string) (T, error),
	field func(*stdlib.Input) *T) func(string) error {
	return func(text string) error {
		value, err := parse(text)
		f.overrides = append(f.overrides, func(in *stdlib.Input) { *field(in) = value })
		return err
	}
}

// setEscapes handles --escapes, whose value is a boolean or "quoted".
func (f *inputFlags) setEscapes(value string) error {
	quotedOnly := value == "quoted"
	enabled, err := strconv.ParseBool(value)
	if err != nil && !quotedOnly {
		return errors.New("expected true, false or quoted")
	}
	f.overrides = append(f.overrides, func(in *stdlib.Input) { in.SetEscapes(enabled || quotedOnly, quotedOnly) })
	return nil
}

func (f *inputFlags) addFileFlags(cmd *cobra.Command) {
	type in = stdlib.Input
	flags := newFlagGroup(cmd, "Files (each overrides the script's `input`)")
	flags.Func("format", "the input format's `NAME`: csv, tsv, lines, jsonl or parquet",
		newFieldSetter(f, parseText, func(i *in) *string { return &i.Format }))
	flags.Func("separator", "the field separator `TEXT`; accepts escapes such as \\t and \\x01",
		newFieldSetter(f, parseSeparator, func(i *in) *string { return &i.Separator }))
	flags.Func("quote", "the quote `TEXT`, or false to disable quoting",
		newFieldSetter(f, newPointerParser(parseQuote), func(i *in) **string { return &i.Quote }))
	flags.Func("columns", "the column `NAMES` of a file with no header; for Parquet and tables, the columns to read",
		newFieldSetter(f, newListParser(parseName), func(i *in) *[]string { return &i.Columns }))
	flags.BoolFunc("header", "the first line is a header",
		newFieldSetter(f, newPointerParser(strconv.ParseBool), func(i *in) **bool { return &i.Header }))
	flags.Func("skip", "skip the first `N` lines of each file",
		newFieldSetter(f, parseCount, func(i *in) *int { return &i.Skip }))
	flags.Func("skip-footer", "skip the last `N` lines of each file",
		newFieldSetter(f, parseCount, func(i *in) *int { return &i.SkipFooter }))
	flags.Func("comment", "skip lines that start with this `TEXT`",
		newFieldSetter(f, parseText, func(i *in) *string { return &i.Comment }))
	flags.Func("null", "the `TEXT` that is read as nil",
		newFieldSetter(f, newPointerParser(parseText), func(i *in) **string { return &i.Null }))
	flags.Func("charset", "convert from this `CHARSET` to UTF-8",
		newFieldSetter(f, parseText, func(i *in) *string { return &i.Charset }))
	flags.BoolFunc("escapes",
		"read backslash escapes and \\N; =quoted for Spark's CSV, =false if \\N is text", f.setEscapes)
	flags.BoolFunc("rest", "the last column takes the rest of the line",
		newFieldSetter(f, strconv.ParseBool, func(i *in) *bool { return &i.Rest }))
	flags.BoolFunc("keep-null", "read a null as json.null; putting it deletes the column",
		newFieldSetter(f, strconv.ParseBool, func(i *in) *bool { return &i.KeepNull }))
	flags.BoolFunc("sequential", "one worker, in input order, so that map may keep state",
		newFieldSetter(f, strconv.ParseBool, func(i *in) *bool { return &i.Sequential }))
	flags.register()
}

// addTableFlags adds the flags for table input. withKeyRange also adds those that select rows by key.
func (f *inputFlags) addTableFlags(cmd *cobra.Command, withKeyRange bool) {
	type in = stdlib.Input
	flags := newFlagGroup(cmd, "Tables (a key may contain escapes such as \\x00)")
	if withKeyRange {
		flags.Func("start", "the first `KEY` to read",
			newFieldSetter(f, hfile.Unescape, func(i *in) *[]byte { return &i.Start }))
		flags.Func("stop", "stop before this `KEY`",
			newFieldSetter(f, hfile.Unescape, func(i *in) *[]byte { return &i.Stop }))
		flags.Func("prefix", "only keys that start with `KEY`",
			newFieldSetter(f, hfile.Unescape, func(i *in) *[]byte { return &i.Prefix }))
		flags.Func("prefixes", "only keys that start with one of `K1,K2`",
			newFieldSetter(f, newListParser(hfile.Unescape), func(i *in) *[][]byte { return &i.Prefixes }))
	}
	flags.Func("versions", "read `N` versions of each column",
		newFieldSetter(f, parseCount, func(i *in) *int { return &i.Versions }))
	flags.BoolFunc("raw", "read every version and delete marker",
		newFieldSetter(f, strconv.ParseBool, func(i *in) *bool { return &i.Raw }))
	flags.Func("time-range", "only timestamps in the range `MIN,MAX`, in ms; MAX is exclusive",
		newFieldSetter(f, newPointerParser(parseTimeRange), func(i *in) **stdlib.TimeRange { return &i.TimeRange }))
	flags.Func("filter", "a `FILTER` in the HBase shell's language",
		newFieldSetter(f, parseText, func(i *in) *string { return &i.Filter }))
	flags.register()
}

func parseText(text string) (string, error) { return text, nil }

func parseName(text string) (string, error) { return strings.TrimSpace(text), nil }

func parseSeparator(text string) (string, error) {
	if text == "" {
		return "", errors.New("the separator must not be empty")
	}
	if unescaped, err := strconv.Unquote(`"` + text + `"`); err == nil {
		return unescaped, nil
	}
	return text, nil
}

func parseQuote(text string) (string, error) {
	if text == "false" {
		return "", nil
	}
	return text, nil
}

func parseCount(text string) (int, error) {
	value, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, errors.New("expected a non-negative integer")
	}
	return int(value), nil
}

func parseTimeRange(text string) (stdlib.TimeRange, error) {
	parseBound := func(s string) (uint64, error) { return strconv.ParseUint(strings.TrimSpace(s), 10, 63) }
	bounds, err := newListParser(parseBound)(text)
	if err != nil || len(bounds) != 2 || bounds[0] > bounds[1] {
		return stdlib.TimeRange{}, errors.New("expected MIN,MAX in milliseconds, with MIN <= MAX")
	}
	return stdlib.TimeRange{Min: int64(bounds[0]), Max: int64(bounds[1])}, nil
}

func newPointerParser[T any](parse func(string) (T, error)) func(string) (*T, error) {
	return func(text string) (*T, error) {
		value, err := parse(text)
		return &value, err
	}
}

func newListParser[T any](parse func(string) (T, error)) func(string) ([]T, error) {
	return func(text string) (list []T, err error) {
		for item := range strings.SplitSeq(text, ",") {
			if item == "" {
				return nil, errors.New("the list has an empty item")
			}
			value, err := parse(item)
			if err != nil {
				return nil, err
			}
			list = append(list, value)
		}
		return list, nil
	}
}
