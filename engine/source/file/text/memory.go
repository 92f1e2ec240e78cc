package text

import (
	"strings"

	"github.com/hferry/hferry/lua"
)

const (
	// recordCopies is the peak number of copies of a long record: in a window that may be twice its size, in
	// the script, and in the sort buffer.
	recordCopies = 4
	// jsonValueBytes is the estimated size of one JSON value in the parser and as a Lua value.
	jsonValueBytes = 400
	// longLineBytes is the length from which the values of a JSON line are counted.
	longLineBytes = 16 << 10
)

// getRecordLimit returns the length of the longest record that is read.
func getRecordLimit() int { return min(MaxRecordBytes, lua.GetMemoryLimit()/recordCopies) }

// EstimateMemory implements source.EstimatedBatch.
func (b *batch) EstimateMemory() int {
	if b.layout.Format != JSONL {
		return recordCopies * len(b.text)
	}
	return recordCopies*len(b.text) + jsonValueBytes*countValuesInLongLine(b.text, b.newline)
}

// countValuesInLongLine returns an upper bound on the JSON values in any one line of over longLineBytes.
func countValuesInLongLine(text string, newline byte) (maxCount int) {
	for len(text) > longLineBytes {
		end := strings.LastIndexByte(text[:longLineBytes], newline)
		if end < 0 {
			end = findLineEnd(text, longLineBytes, newline)
			line := text[:end]
			maxCount = max(maxCount, strings.Count(line, ",")+strings.Count(line, "[")+strings.Count(line, "{"))
		}
		text = text[min(end+1, len(text)):]
	}
	return maxCount
}
