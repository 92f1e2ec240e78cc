package text

import "github.com/hferry/hferry/stdlib"

// detectTrailingSeparator sets layout.TrailingSeparator if most of the first rows have one more field than there are
// columns, and that field is empty. One such row alone could be a value with an unquoted separator.
func detectTrailingSeparator(w *window, layout *Layout, input stdlib.Input) error {
	if layout.Unnamed > 0 || input.Rest || len(layout.Columns) == 0 {
		return nil
	}
	columnCount := len(layout.Columns)
	records, err := sampleRecords(w, *layout, layout.Separator, input, 1)
	if err != nil || len(records) == 0 || len(records[0].names) == columnCount { // a pipe need not wait for more rows
		return err
	}
	records, err = sampleRecords(w, *layout, layout.Separator, input, maxSampleRecords)
	trailingCount := 0
	for _, record := range records {
		if record.hasTrailingSeparator(columnCount) {
			trailingCount++
		}
	}
	layout.TrailingSeparator = 2*trailingCount > len(records)
	return err
}

func (r sampledRecord) hasTrailingSeparator(columnCount int) bool {
	return r.result == wellFormed && len(r.names) == columnCount+1 && r.names[columnCount] == ""
}
