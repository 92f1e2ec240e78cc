package hfile

import (
	"errors"
	"fmt"
	"math"
)

const (
	maxFamilyLength = math.MaxInt8
	maxTagsLength   = math.MaxUint16
	maxCellSize     = maxBlockSize / 2
)

var validTypes = [256]bool{Put: true, Delete: true, DeleteFamilyVersion: true, DeleteColumn: true, DeleteFamily: true}

// Validate returns an error if HBase could not serve c. A bulk load performs almost none of these checks.
func (c *Cell) Validate() error {
	switch {
	case len(c.Row) == 0:
		return errors.New("the row key is empty")
	case len(c.Row) > MaxRowLength:
		return fmt.Errorf("the row key has %d bytes, and the limit is %d", len(c.Row), MaxRowLength)
	case len(c.Family) == 0 || len(c.Family) > maxFamilyLength:
		return fmt.Errorf("the family name has %d bytes, expected 1 to %d", len(c.Family), maxFamilyLength)
	case c.Timestamp < 0:
		return fmt.Errorf("the timestamp %d is negative", c.Timestamp)
	case c.Timestamp == latestTimestamp:
		return errors.New("the timestamp is LATEST_TIMESTAMP, which only a region server can resolve")
	case len(c.Qualifier)+len(c.Value) > maxCellSize:
		return fmt.Errorf("the cell has %d bytes, and the limit is %d", len(c.Qualifier)+len(c.Value), maxCellSize)
	case !validTypes[c.Type]:
		return fmt.Errorf("invalid cell type %d", uint8(c.Type))
	case c.Type.coversFamily() && len(c.Qualifier) > 0:
		return fmt.Errorf("a family delete marker must have an empty qualifier, but has %d bytes", len(c.Qualifier))
	case len(c.Tags) > 0 && !areTagsValid(c.Tags):
		return fmt.Errorf("the tags are malformed or longer than %d bytes", maxTagsLength)
	}
	return nil
}

func areTagsValid(tags []byte) bool {
	in := cursor{remaining: tags}
	for len(in.remaining) > 0 {
		if tag := in.readBytes(int(in.readFixed(2))); len(tag) == 0 || tag[0] == ttlTagType && len(tag) != 9 {
			return false
		}
	}
	return len(tags) <= maxTagsLength
}
