package fingerprint

import (
	"fmt"
	"reflect"
	"strconv"

	"github.com/hferry/hferry/stdlib"
)

// inputFields maps the name of an input flag, which is stored, to the field of stdlib.Input that it sets.
var inputFields = map[string]string{
	"format":         "Format",
	"separator":      "Separator",
	"quote":          "Quote",
	"columns":        "Columns",
	"header":         "Header",
	"skip":           "Skip",
	"comment":        "Comment",
	"null":           "Null",
	"charset":        "Charset",
	"escapes":        "Escapes",
	"rest":           "Rest",
	"keep-null":      "KeepNull",
	"start":          "Start",
	"stop":           "Stop",
	"prefix":         "Prefix",
	"prefixes":       "Prefixes",
	"versions":       "Versions",
	"raw":            "Raw",
	"time-range":     "TimeRange",
	"filter":         "Filter",
	"sequential":     "Sequential",
	"no-escapes":     "NoEscapes",
	"quoted-escapes": "QuotedEscapes",
	"by-position":    "ByPosition",
	"skip-footer":    "SkipFooter",
}

// EncodeInputFlags returns the values of the flags that applyFlags sets, by name. The script's own settings are
// omitted: they follow from its source, and a bundled job may change them between releases.
func EncodeInputFlags(scriptInput stdlib.Input, applyFlags func(*stdlib.Input)) map[string]string {
	flags := map[string]string{}
	var flagsOnly stdlib.Input
	applyFlags(&flagsOnly)
	effective := scriptInput
	applyFlags(&effective)
	for name, field := range inputFields {
		value := reflect.ValueOf(effective).FieldByName(field)
		scriptValue := reflect.ValueOf(scriptInput).FieldByName(field)
		overridden := !reflect.DeepEqual(value.Interface(), scriptValue.Interface())
		if overridden || !reflect.ValueOf(flagsOnly).FieldByName(field).IsZero() {
			flags[name] = encodeValue(value)
		}
	}
	return flags
}

// encodeOptions returns the values of all flags that determine the job's cells, by name.
func encodeOptions(job *Job) map[string]string {
	options := EncodeInputFlags(job.ScriptInput, job.InputFlags)
	for name, value := range map[string]string{"table": job.Table, "export": job.Export, "rejects": job.Rejects} {
		if value != "" {
			options[name] = value
		}
	}
	if job.Timestamp != 0 {
		options["timestamp"] = strconv.FormatInt(job.Timestamp, 10)
	}
	if job.Direct {
		options["direct"] = "true"
	}
	return options
}

func encodeValue(field reflect.Value) string {
	switch value := reflect.Indirect(field).Interface().(type) {
	case stdlib.TimeRange:
		return fmt.Sprintf("%d,%d", value.Min, value.Max)
	case string, []byte, []string, [][]byte:
		return fmt.Sprintf("%x", value)
	default:
		return fmt.Sprint(value)
	}
}
