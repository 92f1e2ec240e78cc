package hfile

import "slices"

// A layout describes the cell format of a file's data blocks.
type layout struct {
	encoding                          Encoding
	tags, compressedTags, sequenceIDs bool
}

// A blockDecoder iterates over the cells of one data block. The encodings are described in encode.go.
type blockDecoder struct {
	layout
	in         cursor
	cell       Cell
	sequenceID int64

	isFirstCell bool
	key         []byte
	family      []byte // including the length prefix
	tagBuffer   []byte
	dictionary  tagDictionary
}

// startBlock positions d before the first cell of payload.
func (d *blockDecoder) startBlock(payload []byte) {
	d.in = cursor{remaining: payload}
	d.isFirstCell = true
	d.key = d.key[:0]
	d.cell = Cell{}
	d.dictionary.entries = d.dictionary.entries[:0]
	in := &d.in
	if d.encoding != NoEncoding && in.readFixed(2) != int64(encodingIDs[d.encoding]) {
		in.markFailed()
	}
	switch d.encoding {
	case NoEncoding:
	case RowIndexV1:
		end := cursor{remaining: payload[max(0, len(payload)-4):]}
		cells := in.readBytes(int(end.readFixed(4)))
		if rowCount := in.readFixed(4); int64(len(in.remaining)) != 4*rowCount+4 {
			in.markFailed()
			return
		}
		in.remaining = cells
	case Diff:
		in.readBytes(4)
		length := in.readByte()
		d.family = append(append(d.family[:0], length), in.readBytes(int(length))...)
	default:
		in.readBytes(4)
	}
	if len(in.remaining) == 0 {
		in.markFailed()
	}
}

// decodeNext decodes the next cell. After it returns false, d.in.failed reports whether the block is malformed.
func (d *blockDecoder) decodeNext() bool {
	if len(d.in.remaining) == 0 {
		return false
	}
	switch d.encoding {
	case NoEncoding, RowIndexV1:
		d.decodePlain()
	default:
		d.decodeDelta()
	}
	if d.sequenceIDs {
		d.sequenceID = d.in.readVint()
	}
	if !validTypes[d.cell.Type] {
		d.in.markFailed()
	}
	return !d.in.failed
}

func (d *blockDecoder) decodePlain() {
	remaining := d.in.remaining
	if len(remaining) < 8 {
		d.in.markFailed()
		return
	}
	keyEnd := 8 + int64(be.Uint32(remaining))
	end := keyEnd + int64(be.Uint32(remaining[4:]))
	if end > int64(len(remaining)) || !parseKey(&d.cell, remaining[8:keyEnd]) {
		d.in.markFailed()
		return
	}
	d.cell.Value = remaining[keyEnd:end:end]
	d.in.remaining = remaining[end:]
	if d.tags {
		d.cell.Tags = d.in.readBytes(int(d.in.readFixed(2)))
	}
}

func (d *blockDecoder) decodeDelta() {
	switch d.encoding {
	case Prefix:
		d.decodePrefix()
	case Diff:
		d.decodeDiff()
	default:
		d.decodeFastDiff()
	}
	d.isFirstCell = false
	if !parseKey(&d.cell, d.key) {
		d.in.markFailed()
	}
	if d.tags {
		size := d.in.readLength()
		if d.compressedTags {
			d.cell.Tags = d.decompressTags(size)
		} else {
			d.cell.Tags = d.in.readBytes(size)
		}
	}
}

// truncateToCommonPrefix truncates d.key to the prefix that it shares with the next key.
func (d *blockDecoder) truncateToCommonPrefix() {
	if commonPrefixLength := d.in.readLength(); commonPrefixLength <= len(d.key) {
		d.key = d.key[:commonPrefixLength]
	} else {
		d.in.markFailed()
	}
}

// fillKey appends input bytes to d.key until it has the given length.
func (d *blockDecoder) fillKey(length int) {
	d.key = append(d.key, d.in.readBytes(length-len(d.key))...)
}

func (d *blockDecoder) decodePrefix() {
	unsharedLength := d.in.readLength()
	valueLength := d.in.readLength()
	d.truncateToCommonPrefix()
	d.fillKey(len(d.key) + unsharedLength)
	d.cell.Value = d.in.readBytes(valueLength)
}

// readLengths returns the key and value lengths, reusing the previous cell's if sameKey or sameValue is set.
func (d *blockDecoder) readLengths(sameKey, sameValue bool) (key, value int) {
	key = len(d.key)
	value = len(d.cell.Value)
	if !sameKey {
		key = d.in.readLength()
	}
	if !sameValue {
		value = d.in.readLength()
	}
	return key, value
}

// readKeySuffix reconstructs the key through its qualifier, inserting the family, which is stored once per block.
func (d *blockDecoder) readKeySuffix(keyLength int) {
	d.truncateToCommonPrefix()
	if len(d.key) < 2 {
		d.fillKey(2)
		if d.in.failed {
			return
		}
	}
	if rowEnd := 2 + int(be.Uint16(d.key)); len(d.key) < rowEnd {
		d.fillKey(rowEnd)
		if d.isFirstCell && d.encoding == FastDiff {
			length := d.in.readByte()
			d.family = append(append(d.family[:0], length), d.in.readBytes(int(length))...)
		}
		d.key = append(d.key, d.family...)
	}
	d.fillKey(keyLength - timestampAndTypeSize)
}

func (d *blockDecoder) appendTimestampAndType(timestamp int64, sameType bool) {
	cellType := byte(d.cell.Type)
	if !sameType {
		cellType = d.in.readByte()
	}
	d.key = append(be.AppendUint64(d.key, uint64(timestamp)), cellType)
}

func (d *blockDecoder) decodeDiff() {
	flags := d.in.readByte()
	keyLength, valueLength := d.readLengths(flags&diffSameKeyLength != 0, flags&diffSameValueLength != 0)
	d.readKeySuffix(keyLength)
	var timestamp int64
	for _, b := range slices.Backward(d.in.readBytes(int(flags>>diffWidthShift&7) + 1)) {
		timestamp = timestamp<<8 | int64(b)
	}
	if flags&diffNegative != 0 {
		timestamp = -timestamp
	}
	if flags&diffRelative != 0 {
		timestamp = d.cell.Timestamp - timestamp
	}
	d.appendTimestampAndType(timestamp, flags&diffSameType != 0)
	d.cell.Value = d.in.readBytes(valueLength)
}

func (d *blockDecoder) decodeFastDiff() {
	flags := d.in.readByte()
	keyLength, valueLength := d.readLengths(flags&fastSameKeyLength != 0, flags&fastSameValueLength != 0)
	d.readKeySuffix(keyLength)
	unsharedLength := 8 - int(flags&fastSharedMask)
	d.appendTimestampAndType(
		d.cell.Timestamp>>(8*unsharedLength)<<(8*unsharedLength)|d.in.readFixed(unsharedLength),
		flags&fastSameType != 0,
	)
	if flags&fastSameValue == 0 {
		d.cell.Value = d.in.readBytes(valueLength)
	}
}

// decompressTags decodes size bytes of tags, each either a literal or an index into the block's dictionary.
func (d *blockDecoder) decompressTags(size int) []byte {
	const notInDictionary = 0xFF
	tags := d.tagBuffer[:0]
	for len(tags) < size && size <= maxTagsLength && !d.in.failed {
		var tag []byte
		if status := d.in.readByte(); status == notInDictionary {
			tag = d.in.readBytes(d.in.readLength())
			d.dictionary.addTag(tag)
		} else {
			tag = d.dictionary.getTag(int(status)<<8 | int(d.in.readByte()))
		}
		if len(tag) == 0 {
			d.in.markFailed()
		}
		tags = append(be.AppendUint16(tags, uint16(len(tag))), tag...)
	}
	if len(tags) != size {
		d.in.markFailed()
	}
	d.tagBuffer = tags
	return tags
}

// A tagDictionary mirrors HBase's LRUDictionary: when it is full, a new tag replaces the least recently used entry.
type tagDictionary struct {
	entries []dictionaryEntry
	clock   int
}

type dictionaryEntry struct {
	tag        []byte
	lastAccess int
}

func (t *tagDictionary) addTag(tag []byte) {
	const capacity = 127
	t.clock++
	if len(t.entries) < capacity {
		t.entries = append(t.entries, dictionaryEntry{tag, t.clock})
		return
	}
	oldestIndex := 0
	for i := range t.entries {
		if t.entries[i].lastAccess < t.entries[oldestIndex].lastAccess {
			oldestIndex = i
		}
	}
	t.entries[oldestIndex] = dictionaryEntry{tag, t.clock}
}

func (t *tagDictionary) getTag(index int) []byte {
	if index >= len(t.entries) {
		return nil
	}
	t.clock++
	t.entries[index].lastAccess = t.clock
	return t.entries[index].tag
}
