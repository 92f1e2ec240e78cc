package file

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"

	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/engine/source/file/fileformat"
)

// A splitDetail is the Detail of a Split. Package fingerprint recognizes the jobs of release 0.1.0 by its JSON keys,
// so they must not change.
type splitDetail struct {
	FileIndex  int    `json:"place"` // index among the files of one Plan call
	FormatName string `json:"format,omitzero"`
	Size       int64  `json:"size"`
	Modified   int64  `json:"modified"` // nanoseconds since 1970
	IsStream   bool   `json:"pipe,omitzero"`
	// States holds the Part.State, if there is one, under the ID of its Format.
	States map[string]jsontext.Value `json:",embed"`
}

func decodeDetail(split source.Split) (detail splitDetail, err error) {
	if err := json.Unmarshal(split.Detail, &detail); err != nil {
		return splitDetail{}, fmt.Errorf("%s: invalid split detail: %w", split.Name, err)
	}
	return detail, nil
}

// formatVersion returns the Version of the Split.
func (d splitDetail) formatVersion() string {
	if d.IsStream {
		return ""
	}
	return fmt.Sprintf("size=%d modified=%d", d.Size, d.Modified)
}

// newSplits returns a copy of template for each of parts, which the Format formatID planned for the file in detail.
func newSplits(
	template source.Split,
	detail splitDetail,
	formatID string,
	parts []fileformat.Part,
) (splits []source.Split, err error) {
	for _, part := range parts {
		detail.States = nil
		if part.State != nil {
			detail.States = map[string]jsontext.Value{formatID: part.State}
		}
		split := template
		split.Bytes = part.Bytes
		if split.Detail, err = json.Marshal(detail); err != nil {
			return nil, fmt.Errorf("%s: encoding the split detail: %w", split.Name, err)
		}
		splits = append(splits, split)
	}
	return splits, nil
}

// IsStream reports whether split is standard input or a pipe, which can be read only once and only by this process.
func IsStream(split source.Split) bool {
	detail, _ := decodeDetail(split) // zero for a Split of another Source
	return detail.IsStream
}

// GetFormatName returns the format name of split, or "" for text whose format is detected when it is read.
func GetFormatName(split source.Split) string {
	detail, _ := decodeDetail(split) // zero for a Split of another Source
	return detail.FormatName
}

// DecodeState returns the Part.State of split. It returns the zero value unless the Format formatID planned one.
func DecodeState[T any](split source.Split, formatID string) (state T) {
	detail, _ := decodeDetail(split)                    // zero for a Split of another Source
	_ = json.Unmarshal(detail.States[formatID], &state) // fails if there is no state
	return state
}

// ListPartitionColumns returns the names of the columns that the directories of split supply.
func ListPartitionColumns(split source.Split) (names []string) {
	for _, constant := range parsePartition(split.Name) {
		names = append(names, constant.Name)
	}
	return names
}
