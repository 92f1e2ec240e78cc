package yarn

import (
	"encoding/base64"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"math"

	"github.com/hferry/hferry/engine/extsort"
	"github.com/hferry/hferry/engine/extsort/shuffle"
	"github.com/hferry/hferry/engine/mapper"
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/write"
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

// The kinds of Request, besides fileRequest. In a tableRequest, an empty name is the job's default table.
const (
	libraryRequest    = "library"
	lookupPlanRequest = "lookup-plan"
	tableRequest      = "table"
	groupsRequest     = "groups"
)

// A mapRequest is the input of a Hadoop mapper: Splits to map, or if GroupKeys is set, a range of groups to reduce.
type mapRequest struct {
	GroupKeys  *extsort.Range
	Splits     []source.Split
	FirstSplit int
	// MaxIndexBytes limits the total size of mapResponse.Indexes.
	MaxIndexBytes int64
}

// groupsResponse is the response to a groupsRequest.
type groupsResponse struct {
	Runs   []shuffle.Run
	Shapes lua.Shapes
}

type mapResponse struct {
	Summary               mapper.Summary
	Log, Emitted, Rejects shuffle.Section
	Runs                  []shuffle.Run
	Indexes               [][]extsort.IndexEntry // the downsampled index of each run
	// Reads lists the files and tables that lookups and get have read.
	Reads []source.Split
	// BadRow is the error of a row that fails the job.
	BadRow *diag.Record
}

type mergeRequest struct {
	Directory  string // empty if the files are discarded
	Partitions []mergePartition
	// Tasks has each task's adjacent ranges, by partition index.
	Tasks []map[int][]extsort.Range
}

type mergePartition struct {
	Layout *write.Layout
	Runs   []shuffle.Run
}

type mergeResponse struct {
	Counts    extsort.Counts
	Directory string
	// Files is keyed by partition index, which is also the name of their subdirectory in Directory.
	Files map[int][]write.File
}

// codecOptions make JSON lossless: strings keep invalid UTF-8, floats keep NaN, and nil differs from empty.
var codecOptions = json.JoinOptions(
	json.FormatNilSliceAsNull(true),
	json.FormatNilMapAsNull(true),
	json.WithMarshalers(json.JoinMarshalers(
		json.MarshalToFunc(func(encoder *jsontext.Encoder, text string) error {
			return encoder.WriteToken(jsontext.String(base64.StdEncoding.EncodeToString([]byte(text))))
		}),
		json.MarshalToFunc(func(encoder *jsontext.Encoder, number float64) error {
			return encoder.WriteToken(jsontext.Uint(math.Float64bits(number)))
		}),
	)),
	json.WithUnmarshalers(json.JoinUnmarshalers(
		json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, text *string) error {
			var data []byte
			err := json.UnmarshalDecode(decoder, &data)
			*text = string(data)
			return err
		}),
		json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, number *float64) error {
			var bits uint64
			err := json.UnmarshalDecode(decoder, &bits)
			*number = math.Float64frombits(bits)
			return err
		}),
	)),
)

// Encode serializes a message between the driver and a task.
func Encode[T any](value T) []byte {
	data, err := json.Marshal(value, codecOptions)
	if err != nil {
		panic(err) // T is not serializable, whatever its value
	}
	return data
}

// Decode is the inverse of Encode.
func Decode[T any](data []byte) (T, error) {
	var value T
	if err := json.Unmarshal(data, &value, codecOptions); err != nil {
		return value, diag.Errorf("invalid message between a task and the driver (%T, %d bytes): %w",
			value, len(data), err).
			WithHint("check that --task-binary is the same release as this hferry")
	}
	return value, nil
}
