package lua

import (
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"

	"github.com/hferry/hferry/lua/diag"
)

// A SparseRecord is a Record with no schema, such as a JSON object, in which a misspelled key reads as nil.
type SparseRecord interface {
	Record
	// Keys returns the record's own keys. Records with the same keys may return the same slice.
	Keys() []Field
}

// FindKey returns the index of name in keys, or -1. As in a Header, an exact match has priority, and otherwise letter
// case and surrounding spaces are ignored. It is an error if several keys match and none matches exactly.
func FindKey(keys []Field, name string) (int, error) {
	for i := range keys {
		if keys[i].Text == name {
			return i, nil
		}
	}
	matchIndex := -1
	trimmed := strings.TrimSpace(name)
	for i := range keys {
		if differsInFirstByte(keys[i].Text, trimmed) || !strings.EqualFold(strings.TrimSpace(keys[i].Text), trimmed) {
			continue
		}
		if matchIndex >= 0 {
			return -1, diag.Errorf("the keys %s and %s both match %s",
				Quote(keys[matchIndex].Text), Quote(keys[i].Text), Quote(name)).
				WithHint("spell the key exactly as the input does")
		}
		matchIndex = i
	}
	return matchIndex, nil
}

// differsInFirstByte is a fast prefilter: it reports whether a and b start with different ASCII characters, ignoring
// case, and a does not start with a space.
func differsInFirstByte(a, b string) bool {
	return a != "" && b != "" && a[0] > ' ' && a[0]|b[0] < utf8.RuneSelf && a[0]|0x20 != b[0]|0x20
}

// Input with more distinct keys than maxTrackedKeys uses its keys as data, and is not checked.
const maxTrackedKeys, maxTrackedKeyBytes = 10_000, 200

// KeyUsage records which keys the SparseRecords of an input have, and which the script reads.
type KeyUsage struct {
	Present  map[string]bool
	Read     map[string]bool // false if read only by rawget, which marks the key as optional
	Iterated bool            // the script has looped over a row, and so read every key
}

func addTrackedKey(keys *map[string]bool, key string, value bool) {
	oldValue, ok := (*keys)[key]
	if ok && (oldValue || !value) || !ok && len(*keys) > maxTrackedKeys || len(key) > maxTrackedKeyBytes {
		return
	}
	if *keys == nil {
		*keys = map[string]bool{}
	}
	(*keys)[strings.Clone(key)] = value
}

// recordPresentKeys adds the keys of the current row to the KeyUsage.
func (vm *VM) recordPresentKeys(record Record) {
	sparse, ok := record.(SparseRecord)
	vm.rowIsSparse = ok
	if !ok || vm.keyUsage.Iterated {
		return
	}
	keys := sparse.Keys()
	previousKeys := vm.previousKeys
	if len(keys) == 0 || len(keys) == len(previousKeys) && &keys[0] == &previousKeys[0] {
		return
	}
	for i := range keys {
		if i >= len(previousKeys) || keys[i].Text != previousKeys[i].Text {
			addTrackedKey(&vm.keyUsage.Present, keys[i].Text, true)
		}
	}
	vm.previousKeys = keys
}

// recordRead adds key to the KeyUsage if r is a row of the input, and not of a lookup.
func (r *rowView) recordRead(key Value, isRequired bool) {
	usage := r.getKeyUsage()
	if usage == nil {
		return
	}
	if name, ok := AsString(key); ok {
		addTrackedKey(&usage.Read, name, isRequired)
	}
}

// recordIteration records that the script reads every key of r.
func (r *rowView) recordIteration() {
	if usage := r.getKeyUsage(); usage != nil {
		usage.Iterated = true
	}
}

// Merge merges the keys recorded in other into u.
func (u *KeyUsage) Merge(other KeyUsage) {
	for key := range other.Present {
		addTrackedKey(&u.Present, key, true)
	}
	for key, isRequired := range other.Read {
		addTrackedKey(&u.Read, key, isRequired)
	}
	u.Iterated = u.Iterated || other.Iterated
}

// Check returns an error if the script reads a key that no row has, and never reads a near-identical key that is
// present in at least one row.
func (u *KeyUsage) Check() error {
	if u.Iterated || len(u.Present) > maxTrackedKeys || len(u.Read) > maxTrackedKeys {
		return nil
	}
	presentKeys := normalizeKeys(u.Present)
	readKeys := normalizeKeys(u.Read)
	unreadKeys := slices.DeleteFunc(
		slices.Sorted(maps.Keys(u.Present)),
		func(key string) bool { return readKeys[diag.NormalizeName(key)] },
	)
	for _, name := range slices.Sorted(maps.Keys(u.Read)) {
		if !u.Read[name] || presentKeys[diag.NormalizeName(name)] {
			continue
		}
		if i := slices.IndexFunc(unreadKeys, func(key string) bool { return isNearIdentical(name, key) }); i >= 0 {
			return diag.Errorf("the script reads the key %s, which no row has, and never reads the key %s",
				Quote(name), Quote(unreadKeys[i])).
				WithHint("did you mean %s? If %s is a different, optional key, read it with rawget(row, %s)",
					Quote(unreadKeys[i]), Quote(name), Quote(name))
		}
	}
	return nil
}

func normalizeKeys(keys map[string]bool) map[string]bool {
	normalizedKeys := make(map[string]bool, len(keys))
	for key := range keys {
		normalizedKeys[diag.NormalizeName(key)] = true
	}
	return normalizedKeys
}

// isNearIdentical reports whether two names differ only in case and punctuation, or in one inserted, deleted, replaced
// or transposed letter. Short names (lat, lng) and numbered ones (line1, line2) are usually different keys.
func isNearIdentical(a, b string) bool {
	const minTypoLength = 4
	a, b = strings.Map(foldAlphanumeric, a), strings.Map(foldAlphanumeric, b)
	if a == b {
		return a != ""
	}
	if max(len(a), len(b)) < minTypoLength || strings.Map(keepDigit, a) != strings.Map(keepDigit, b) {
		return false
	}
	distance := levenshtein.ComputeDistance(a, b)
	return distance == 1 || distance == 2 && diag.IsAnagram(a, b)
}

func foldAlphanumeric(r rune) rune {
	if unicode.IsLetter(r) {
		return unicode.ToLower(r)
	}
	return keepDigit(r)
}

func keepDigit(r rune) rune {
	if unicode.IsDigit(r) {
		return r
	}
	return -1
}
