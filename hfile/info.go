package hfile

import (
	"bytes"
	"maps"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/hferry/hferry/hfile/internal/hfilepb"
)

// Keys of the file info block.
const (
	infoLastKey         = "hfile.LASTKEY"
	infoAverageKey      = "hfile.AVG_KEY_LEN"
	infoAverageValue    = "hfile.AVG_VALUE_LEN"
	infoMaxTags         = "hfile.MAX_TAGS_LEN"
	infoTagsCompressed  = "hfile.TAGS_COMPRESSED"
	infoCreated         = "hfile.CREATE_TIME_TS"
	infoEncoding        = "DATA_BLOCK_ENCODING"
	infoIndexEncoding   = "INDEX_BLOCK_ENCODING"
	infoCellVersion     = "KEY_VALUE_VERSION"
	infoMaxSequenceID   = "MAX_SEQ_ID_KEY"
	infoTimeRange       = "TIMERANGE"
	infoEarliestPut     = "EARLIEST_PUT_TS"
	infoFamilyMarkers   = "DELETE_FAMILY_COUNT"
	infoBloom           = "BLOOM_FILTER_TYPE"
	infoBloomParameter  = "BLOOM_FILTER_PARAM"
	infoLastBloomKey    = "LAST_BLOOM_KEY"
	infoBulkLoaded      = "BULKLOAD_TIMESTAMP"
	infoMajorCompaction = "MAJOR_COMPACTION_KEY"
)

// Info holds a file's metadata. Callers must not modify it.
type Info struct {
	Version     int // 2 or 3
	Size, Cells int64
	Codec       Codec
	Encoding    Encoding
	Bloom       string // HBase's name for the filter type, including types that Writer does not support
	IndexLevels int
	Tags        bool
	// First and Last are the keys of the first and the last cell, and are zero if there are no cells.
	First, Last Cell
	// MinTimestamp and MaxTimestamp bound all cell timestamps. MinTimestamp is 0 in a file with DeleteColumn or
	// DeleteFamily markers.
	MinTimestamp, MaxTimestamp int64
	Created                    int64 // milliseconds since 1970, or 0
	// MaxSequenceID orders the files that a region server wrote. Other files have -1.
	MaxSequenceID int64
	// BulkLoad reports whether the file was written for a bulk load.
	BulkLoad bool
	// Metadata is the complete file info block.
	Metadata Metadata
}

// Metadata holds the names and values of a file info block.
type Metadata map[string][]byte

func (m Metadata) hasKey(name string) bool {
	_, ok := m[name]
	return ok
}

// getInteger decodes the named value as an integer of 1 to 8 bytes, or returns fallback if it is absent.
func (m Metadata) getInteger(name string, fallback int64) int64 {
	in := cursor{remaining: m[name]}
	if len(in.remaining) == 0 {
		return fallback
	}
	return in.readFixed(len(in.remaining))
}

func (m Metadata) setInt(name string, value int64)  { m[name] = be.AppendUint32(nil, uint32(value)) }
func (m Metadata) setLong(name string, value int64) { m[name] = be.AppendUint64(nil, uint64(value)) }

func (m Metadata) getTimeRange() (minTimestamp, maxTimestamp int64) {
	minTimestamp, maxTimestamp = 0, math.MaxInt64
	stored := m[infoTimeRange]
	if message, ok := bytes.CutPrefix(stored, []byte(magicProtobuf)); ok { // HBase 2.0 format
		var tracker hfilepb.TimeRangeTracker
		if proto.Unmarshal(message, &tracker) == nil {
			minTimestamp, maxTimestamp = tracker.GetFrom(), tracker.GetTo()
		}
	} else if len(stored) == 16 {
		minTimestamp, maxTimestamp = int64(be.Uint64(stored)), int64(be.Uint64(stored[8:]))
	}
	return minTimestamp, maxTimestamp
}

func (m Metadata) encode() []byte {
	var info hfilepb.FileInfo
	for _, name := range slices.Sorted(maps.Keys(m)) {
		value := append([]byte{}, m[name]...) // a nil value would be omitted, and HBase requires the field
		info.Entries = append(info.Entries, &hfilepb.FileInfo_Entry{Name: []byte(name), Value: value})
	}
	return protowire.AppendBytes([]byte(magicProtobuf), marshalMessage(&info))
}

func parseMetadata(payload []byte) (Metadata, error) {
	delimited, hasMagic := bytes.CutPrefix(payload, []byte(magicProtobuf))
	var info hfilepb.FileInfo
	if !hasMagic || !unmarshalDelimited(delimited, &info) {
		return nil, newCorruptionError("malformed file info block")
	}
	m := Metadata{}
	for _, entry := range info.Entries {
		m[string(entry.Name)] = entry.Value
	}
	return m, nil
}

// cellStats accumulates the cell statistics stored in the file info and the trailer.
type cellStats struct {
	cellCount, keyBytes, valueBytes int64
	familyMarkerCount               int64
	maxTagsLength                   int
	minTimestamp, maxTimestamp      int64
	earliestPut                     int64
}

func newCellStats() cellStats {
	return cellStats{minTimestamp: math.MaxInt64, earliestPut: math.MaxInt64}
}

func (s *cellStats) addSizes(cellCount, keyBytes, valueBytes int) {
	s.cellCount += int64(cellCount)
	s.keyBytes += int64(keyBytes)
	s.valueBytes += int64(valueBytes)
}

func (s *cellStats) addCell(c *Cell) {
	s.addSizes(1, computeKeyLength(c), len(c.Value))
	s.maxTagsLength = max(s.maxTagsLength, len(c.Tags))
	s.minTimestamp = min(s.minTimestamp, c.Timestamp)
	s.maxTimestamp = max(s.maxTimestamp, c.Timestamp)
	if c.Type == Put {
		s.earliestPut = min(s.earliestPut, c.Timestamp)
	} else {
		s.addMarker(c.Type)
	}
}

func (s *cellStats) addMarker(cellType Type) {
	if cellType.coversFamily() {
		s.familyMarkerCount++
	}
	// These markers mask all older versions, so a scan of an earlier time range must not skip the file.
	if cellType == DeleteColumn || cellType == DeleteFamily {
		s.minTimestamp = 0
	}
}

func (s Type) coversFamily() bool { return s == DeleteFamily || s == DeleteFamilyVersion }
