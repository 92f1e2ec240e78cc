package stdlib

import (
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

// A lookupView is the result of lookup.load.
type lookupView struct {
	vm        *lua.VM
	rows      Lookup
	multiRows MultiLookup // nil unless the option many is set
	// keyLength is the length of the lists that are the keys, or 0 if the keys are scalars.
	keyLength int

	keyBuffer []byte
	cursor    int // the index that Next returned last
}

func (v *lookupView) Len() int { return v.rows.Len() }

func (v *lookupView) Get(key lua.Value) lua.Value {
	encodedKey, ok := v.encodeKey(key)
	if !ok {
		return lua.NilValue
	}
	if v.multiRows != nil {
		return v.newRowList(encodedKey)
	}
	if row, found := v.rows.Find(encodedKey); found {
		return v.vm.NewRow(row)
	}
	return lua.NilValue
}

func (v *lookupView) newRowList(encodedKey string) lua.Value {
	rows := v.multiRows.FindAll(encodedKey)
	if rows == nil {
		return lua.NilValue
	}
	getRow := func(i int) lua.Value { return v.vm.NewRow(rows.At(i)) }
	return v.vm.NewView(&listView{vm: v.vm, length: rows.Len(), getItem: getRow}).Value()
}

// encodeKey converts key to its form in a Lookup. It returns false if no row can have that key.
func (v *lookupView) encodeKey(key lua.Value) (string, bool) {
	if v.keyLength == 0 {
		return v.formatScalar(key)
	}
	list, isTable := lua.AsTable(key)
	if !isTable || !lua.IsNil(list.GetInt(v.keyLength+1)) {
		v.vm.Abort(diag.Errorf("the key of this lookup must be a list of %d values", v.keyLength).
			WithHint("give one value for each key column, as in prices[{ row.shop, row.item }]"))
	}
	if v.keyLength == 1 {
		return v.formatScalar(list.GetInt(1))
	}
	v.keyBuffer = v.keyBuffer[:0]
	for i := range v.keyLength {
		text, ok := v.formatScalar(list.GetInt(i + 1))
		if !ok {
			return "", false
		}
		v.keyBuffer = AppendKeyPart(v.keyBuffer, text)
	}
	return v.vm.Intern(v.keyBuffer), true
}

func (v *lookupView) formatScalar(value lua.Value) (string, bool) {
	if n, isNumber := lua.AsNumber(value); isNumber {
		v.vm.CheckNotRounded(value)
		var digits [32]byte
		return v.vm.Intern(lua.AppendExactNumber(digits[:0], n)), true
	}
	return lua.AsString(value)
}

// decodeKey is the inverse of encodeKey.
func (v *lookupView) decodeKey(encodedKey string) lua.Value {
	if v.keyLength == 0 {
		return v.vm.Text(encodedKey)
	}
	values := []string{encodedKey}
	if v.keyLength > 1 {
		values = SplitKey(encodedKey)
	}
	list := &lua.Nested{}
	for _, value := range values {
		list.Values = append(list.Values, lua.Field{Kind: lua.String, Text: value})
	}
	return v.vm.FromField(lua.Field{Kind: lua.List, Nested: list})
}

func (v *lookupView) Next(key lua.Value) (lua.Value, lua.Value) {
	next := 0
	if !lua.IsNil(key) {
		next = v.findIndex(key) + 1
	}
	if next == v.rows.Len() {
		return lua.NilValue, lua.NilValue
	}
	v.cursor = next
	encodedKey, row := v.rows.At(next)
	if v.multiRows != nil {
		return v.decodeKey(encodedKey), v.newRowList(encodedKey)
	}
	return v.decodeKey(encodedKey), v.vm.NewRow(row)
}

func (v *lookupView) findIndex(key lua.Value) int {
	expected, ok := v.encodeKey(key)
	for i, n := 0, v.rows.Len(); ok && i < n; i++ {
		index := (v.cursor + i) % n
		if text, _ := v.rows.At(index); text == expected {
			return index
		}
		v.vm.Step(4)
	}
	v.vm.Errorf("invalid key to 'next'")
	return 0
}

// A listView is a read-only list whose items are created on access.
type listView struct {
	vm      *lua.VM
	length  int
	getItem func(index int) lua.Value // index starts at 0
}

func (v *listView) Len() int { return v.length }

func (v *listView) Get(key lua.Value) lua.Value {
	if n, _ := lua.AsNumber(key); lua.IsSafeInteger(n) && n >= 1 && int(n) <= v.length {
		return v.getItem(int(n) - 1)
	}
	return lua.NilValue
}

func (v *listView) Next(key lua.Value) (lua.Value, lua.Value) {
	n, _ := lua.AsNumber(key)
	next := v.vm.Num(n + 1)
	if item := v.Get(next); !lua.IsNil(item) {
		return next, item
	}
	return lua.NilValue, lua.NilValue
}
