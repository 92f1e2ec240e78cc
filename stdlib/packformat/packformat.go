// Package packformat compiles the format strings of Lua 5.3's string.pack.
//
// The native byte order, sizes and alignment are those of x86-64 on every machine, so all workers write the same bytes.
package packformat

import (
	"errors"
	"fmt"
	"math"
)

// A Kind is the type of an Item.
type Kind uint8

// The values of Kind. Every Kind except Padding encodes one Lua value.
const (
	Signed Kind = iota
	Unsigned
	Float
	FixedString
	PrefixedString // Item.Size is the size of the length prefix
	TerminatedString
	Padding // Item.Size is 1 for "x" and 0 for "X"
)

// MaxIntegerSize is the size in bytes of the widest integer.
const MaxIntegerSize = 16

const nativeAlignment = 8

// An Item is one option of a format, with the byte order and the alignment that apply to it.
type Item struct {
	Kind        Kind
	Size        int
	IsBigEndian bool
	alignment   int
}

// CountPadding returns the number of zero bytes that align the Item at offset.
func (item Item) CountPadding(offset int) int { return -offset & (item.alignment - 1) }

var fixedSizeItems = map[byte]Item{
	'b': {Kind: Signed, Size: 1}, 'B': {Kind: Unsigned, Size: 1},
	'h': {Kind: Signed, Size: 2}, 'H': {Kind: Unsigned, Size: 2},
	'l': {Kind: Signed, Size: 8}, 'L': {Kind: Unsigned, Size: 8},
	'j': {Kind: Signed, Size: 8}, 'J': {Kind: Unsigned, Size: 8}, 'T': {Kind: Unsigned, Size: 8},
	'f': {Kind: Float, Size: 4}, 'd': {Kind: Float, Size: 8}, 'n': {Kind: Float, Size: 8},
	'z': {Kind: TerminatedString}, 'x': {Kind: Padding, Size: 1},
}

// sizedItems have their default sizes, which a number after the option overrides.
var sizedItems = map[byte]Item{
	'i': {Kind: Signed, Size: 4}, 'I': {Kind: Unsigned, Size: 4}, 's': {Kind: PrefixedString, Size: 8},
}

type parser struct {
	rest         string
	isBigEndian  bool
	maxAlignment int
}

// Compile returns the Items of format.
func Compile(format string) (items []Item, err error) {
	p := parser{rest: format, maxAlignment: 1}
	for p.rest != "" && err == nil {
		switch option := p.readOption(); option {
		case ' ':
		case '<', '=', '>':
			p.isBigEndian = option == '>'
		case '!':
			p.maxAlignment, err = p.readIntegerSize(nativeAlignment)
		default:
			var item Item
			item, err = p.readAlignedItem(option)
			items = append(items, item)
		}
	}
	return items, err
}

func (p *parser) readOption() byte {
	option := p.rest[0]
	p.rest = p.rest[1:]
	return option
}

// readNumber returns defaultValue if no digit follows. It saturates at math.MaxInt32.
func (p *parser) readNumber(defaultValue int) int {
	n, hasDigits := 0, false
	for p.rest != "" && p.rest[0]-'0' <= 9 {
		n = min(10*n+int(p.readOption()-'0'), math.MaxInt32)
		hasDigits = true
	}
	if !hasDigits {
		return defaultValue
	}
	return n
}

func (p *parser) readIntegerSize(defaultSize int) (int, error) {
	size := p.readNumber(defaultSize)
	if size < 1 || size > MaxIntegerSize {
		return 0, fmt.Errorf("integral size (%d) out of limits [1,%d]", size, MaxIntegerSize)
	}
	return size, nil
}

func (p *parser) readItem(option byte) (item Item, err error) {
	if item, ok := fixedSizeItems[option]; ok {
		return item, nil
	}
	if item, ok := sizedItems[option]; ok {
		item.Size, err = p.readIntegerSize(item.Size)
		return item, err
	}
	if option != 'c' {
		return item, fmt.Errorf("invalid format option %q", []byte{option})
	}
	size := p.readNumber(-1)
	if size < 0 || size == math.MaxInt32 {
		return item, errors.New("missing or oversized size for format option 'c'")
	}
	return Item{Kind: FixedString, Size: size}, nil
}

var errAlignmentOption = errors.New("invalid next option for option 'X'")

func (p *parser) readAlignedItem(option byte) (Item, error) {
	isAlignmentOnly := option == 'X'
	if isAlignmentOnly && p.rest != "" {
		option = p.readOption()
	}
	item, err := p.readItem(option)
	if isAlignmentOnly && (err != nil || item.Kind == FixedString || item.Size == 0) {
		return item, errAlignmentOption
	}
	if err != nil {
		return item, err
	}
	item.IsBigEndian, item.alignment = p.isBigEndian, 1
	if item.Kind != FixedString && item.Size > 1 {
		item.alignment = min(item.Size, p.maxAlignment)
	}
	if item.alignment&(item.alignment-1) != 0 {
		return item, fmt.Errorf("format requires alignment %d, which is not a power of 2", item.alignment)
	}
	if isAlignmentOnly {
		item.Kind, item.Size = Padding, 0
	}
	return item, nil
}
