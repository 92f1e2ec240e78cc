package fingerprint

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hferry/hferry/engine/source"
)

// Release 0.1.0 stored one SHA-256 and no Components. It hashed the JSON of its own structs, which are frozen here,
// and the text of the bundled libraries. Nothing in this file or in v1lib may change.

//go:embed v1lib
var v1Libraries embed.FS

type v1Input struct {
	Format, Separator, Quote, Columns, Header, Skip, Comment, Null, Charset json.RawMessage
	Escapes, Rest, KeepNull                                                 bool
	Start, Stop, Prefix, Prefixes, Versions                                 json.RawMessage
	Raw                                                                     bool
	TimeRange                                                               *struct{ Min, Max int64 }
	Filter                                                                  json.RawMessage
	Sequential                                                              bool
}

type v1Split struct {
	Input  string `json:"input"`
	Name   string `json:"name"`
	Bytes  int64  `json:"bytes"`
	Detail []byte `json:"detail,omitempty"`
}

type v1FileDetail struct {
	Index    int    `json:"place"`
	Format   string `json:"format,omitempty"`
	Size     int64  `json:"size"`
	Modified int64  `json:"modified"`
	Parquet  *struct {
		First   int    `json:"first"`
		End     int    `json:"end"`
		Bytes   int64  `json:"bytes"`
		Footer  uint32 `json:"footer"`
		Columns int    `json:"columns"`
	} `json:"parquet,omitempty"`
}

type v1KeyRange struct{ Start, Stop []byte }

type v1RegionDetail struct {
	Bounds   v1KeyRange
	Families []struct {
		Name                       json.RawMessage
		Versions, MinVersions, TTL int
		KeepDeleted                bool
	}
	Files []struct {
		Paths      json.RawMessage
		Size       int64
		Family     json.RawMessage
		Rows       v1KeyRange
		Half       bool
		Layer      int
		SequenceID int64
		Loaded     bool
	}
}

// ListV1Keys returns the fingerprints that release 0.1.0 may have given the job. There is one for each subset of the
// bundled libraries that it requires, since one library may have come to require another.
func (f *Fingerprint) ListV1Keys() ([]string, error) {
	if f.FindStream() != "" {
		return nil, nil
	}
	job := &f.job
	input := job.ScriptInput
	job.InputFlags(&input)
	encodedInput, err := json.Marshal(input)
	if err != nil {
		return nil, err
	}
	frozenInput, err := projectJSON[v1Input](encodedInput)
	if err != nil {
		return nil, err
	}
	splits, err := convertToV1Splits(slices.Concat(job.Splits, job.Lookups))
	if err != nil {
		return nil, err
	}
	var keys []string
	for _, libraries := range f.listV1LibrarySets() {
		hash := sha256.New()
		err := json.NewEncoder(hash).Encode([]any{
			[]byte(job.Script.Source), libraries, fmt.Sprintf("%q", job.Params), frozenInput, splits,
			job.Table, job.Timestamp, job.Direct, job.Export, job.Rejects,
		})
		if err != nil {
			return nil, err
		}
		keys = append(keys, hex.EncodeToString(hash.Sum(nil)))
	}
	return keys, nil
}

func (f *Fingerprint) listV1LibrarySets() []map[string][]byte {
	sets := []map[string][]byte{{}}
	for path, library := range f.libraries {
		if !library.Bundled {
			for _, set := range sets {
				set[path] = library.Source
			}
			continue
		}
		frozen, err := v1Libraries.ReadFile("v1lib/" + path + ".frozen")
		if err != nil { // it was added later
			continue
		}
		for _, set := range sets {
			extended := maps.Clone(set)
			extended[path] = frozen
			sets = append(sets, extended)
		}
	}
	return sets
}

func convertToV1Splits(splits []source.Split) (converted []v1Split, err error) {
	for _, split := range splits {
		frozen := v1Split{Input: split.Input, Name: split.Name, Bytes: split.Bytes}
		switch {
		case split.Version == source.LiveVersion:
			frozen = v1Split{Input: split.Input}
			if len(converted) > 0 && converted[len(converted)-1].Input == split.Input {
				continue
			}
		case strings.HasPrefix(split.Input, "snapshot:"), strings.HasPrefix(split.Input, "hfiles:"):
			frozen.Detail, err = projectJSON[v1RegionDetail](split.Detail)
		default:
			frozen.Detail, err = projectJSON[v1FileDetail](split.Detail)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", split.Name, err)
		}
		converted = append(converted, frozen)
	}
	return converted, nil
}

// projectJSON returns data with only the fields of T, in their order.
func projectJSON[T any](data []byte) (json.RawMessage, error) {
	var projection T
	if err := json.Unmarshal(data, &projection); err != nil {
		return nil, err
	}
	return json.Marshal(projection)
}
