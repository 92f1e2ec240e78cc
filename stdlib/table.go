package stdlib

import (
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

func init() {
	registerModule(&Module{
		Name:   "table",
		Global: true,
		Doc: "Lua 5.1's table library. In `map`, a table created at the top level is frozen, so copy it before " +
			"`insert`, `remove` or `sort`.",
		Funcs: []Func{
			{
				Name:     "table.concat",
				Doc:      "Joins the strings and numbers of a list, from i to j, with a separator between them.",
				Params:   parseParams("list table", "separator? string", "i? integer", "j? integer"),
				Returns:  parseParams("s string"),
				Examples: []Example{{Lua: `table.concat({ "a", 2, "c" }, "|")`, Expected: "a|2|c"}},
				Call:     concatList,
			},
			{
				Name: "table.insert",
				Doc: "Adds a value to the end of a list or, given a position before the value, inserts it there and " +
					"shifts the later items up.",
				Params: parseParams("list table", "position? integer", "value any"),
				Examples: []Example{
					{Lua: `(function(t) table.insert(t, "c"); table.insert(t, 1, "a"); return unpack(t) ` +
						`end)({ "b" })`, Expected: "a, b, c"},
				},
				Call: insertItem,
			},
			{
				Name: "table.remove",
				Doc: "Removes and returns the item at a position, by default the last, and moves the later " +
					"items down.",
				Params:   parseParams("list table", "position? integer"),
				Returns:  parseParams("value any"),
				Examples: []Example{{Lua: `table.remove({ "a", "b" })`, Expected: "b"}},
				Call:     removeItem,
			},
			{
				Name: "table.sort",
				Doc: "Sorts a list in place, by `<` or by a comparator that returns true if its first argument sorts " +
					"first. The sort is not stable.",
				Params: parseParams("list table", "before? fun(a: any, b: any): boolean"),
				Examples: []Example{
					{Lua: `(function(t) table.sort(t); return unpack(t) end)({ 3, 1, 2 })`, Expected: "1, 2, 3"},
				},
				Call: sortList,
			},
			{
				Name:     "table.maxn",
				Doc:      "Returns the largest positive number among the keys, or 0.",
				Params:   parseParams("t table"),
				Returns:  parseParams("n number"),
				Examples: []Example{{Lua: `table.maxn({ [7] = "x" })`, Expected: "7"}},
				Call:     findMaxNumericKey,
			},
			{
				Name:     "table.getn",
				Doc:      "A deprecated equivalent of `#list`.",
				Params:   parseParams("list table"),
				Returns:  parseParams("n integer"),
				Examples: []Example{{Lua: `table.getn({ "a", "b" })`, Expected: "2"}},
				Call:     func(c *lua.Call) { c.PushInt(c.Table(1).Len()) },
			},
			{
				Name: "table.foreach",
				Doc: "A deprecated equivalent of a loop with `pairs`: calls f with each key and value until it " +
					"returns a non-nil value, and returns that.",
				Params:  parseParams("t table", "f function"),
				Returns: parseParams("result any"),
				Examples: []Example{
					{Lua: `table.foreach({ a = 1 }, function(k, v) return k .. v end)`, Expected: "a1"},
				},
				Call: forEachEntry,
			},
			{
				Name:     "table.foreachi",
				Doc:      "As `table.foreach`, for the items of a list.",
				Params:   parseParams("list table", "f function"),
				Returns:  parseParams("result any"),
				Examples: []Example{{Lua: `table.foreachi({ "a" }, function(i, v) return v .. i end)`, Expected: "a1"}},
				Call:     forEachItem,
			},
		},
	})
}

func concatList(c *lua.Call) {
	separator, t := c.OptString(2, ""), c.Table(1)
	b := c.Buffer()
	for i, last := c.OptInt(3, 1), c.OptInt(4, t.Len()); i <= last; i++ {
		c.Step(1)
		item := t.GetInt(i)
		if sorter, ok := lua.AsString(item); ok {
			b = appendCharged(c, b, sorter)
		} else if _, ok := lua.AsNumber(item); ok {
			b = c.AppendNumber(growBuffer(c, b, 32), item)
		} else {
			c.Errorf("invalid value (%s) at index %d in table for 'concat'", lua.TypeName(item), i)
		}
		if i < last {
			b = appendCharged(c, b, separator)
		}
	}
	c.PushBuffer(b)
}

func insertItem(c *lua.Call) {
	t := c.Table(1)
	position := t.Len() + 1
	switch c.NArgs() {
	case 2:
	case 3:
		end := position
		position = c.Int(2)
		c.Step(max(end-position, 0) / 2)
		for i := end; i > position; i-- {
			c.SetInt(t, i, t.GetInt(i-1))
		}
	default:
		c.Errorf("wrong number of arguments to 'insert'")
	}
	c.SetInt(t, position, c.Arg(c.NArgs()))
}

func removeItem(c *lua.Call) {
	t := c.Table(1)
	last := t.Len()
	position := c.OptInt(2, last)
	if position < 1 || position > last {
		return
	}
	c.Push(t.GetInt(position))
	c.Step((last - position) / 2)
	for i := position; i < last; i++ {
		c.SetInt(t, i, t.GetInt(i+1))
	}
	c.SetInt(t, last, lua.NilValue)
}

func findMaxNumericKey(c *lua.Call) {
	maxKey := 0.0
	c.ForEach(c.Table(1), func(key, _ lua.Value) {
		if n, ok := lua.AsNumber(key); ok {
			maxKey = max(maxKey, n)
		}
	})
	c.PushNumber(maxKey)
}

func forEachEntry(c *lua.Call) {
	t, callback := c.Table(1), c.Func(2)
	for key, value := c.Next(t, lua.NilValue); !lua.IsNil(key); key, value = c.Next(t, key) {
		if result := c.Call1(callback, key, value); !lua.IsNil(result) {
			c.Push(result)
			return
		}
	}
}

func forEachItem(c *lua.Call) {
	t, callback := c.Table(1), c.Func(2)
	for i, last := 1, t.Len(); i <= last; i++ {
		if result := c.Call1(callback, c.Num(float64(i)), t.GetInt(i)); !lua.IsNil(result) {
			c.Push(result)
			return
		}
	}
}

const valueSize = 16

func sortList(c *lua.Call) {
	t := c.Table(1)
	sorter := listSorter{call: c}
	if c.Has(2) {
		sorter.comparator = c.Func(2)
	}
	n := t.Len()
	if n < 2 {
		return
	}
	c.Alloc((n + 2) * valueSize)
	sorter.items = make([]lua.Value, n+2)
	for i := range sorter.items {
		sorter.items[i] = t.GetInt(i)
	}
	sorter.sort(1, n)
	for i := 1; i <= n; i++ {
		c.SetInt(t, i, sorter.items[i])
	}
}

// A listSorter reproduces Lua 5.1's quicksort, so that equal items have the same final order.
type listSorter struct {
	call       *lua.Call
	comparator lua.Value   // nil for <
	items      []lua.Value // one-based, with a sentinel at each end for an inconsistent comparator
}

func (sorter *listSorter) less(a, b lua.Value) bool {
	sorter.call.Step(1)
	if sorter.comparator == nil {
		return sorter.call.LessThan(a, b)
	}
	return lua.Truthy(sorter.call.Call1(sorter.comparator, a, b))
}

func (sorter *listSorter) swap(i, j int) {
	sorter.items[i], sorter.items[j] = sorter.items[j], sorter.items[i]
}

// orderPair swaps items i and j if j sorts before i, and reports whether it swapped them.
func (sorter *listSorter) orderPair(i, j int) bool {
	isInverted := sorter.less(sorter.items[j], sorter.items[i])
	if isInverted {
		sorter.swap(i, j)
	}
	return isInverted
}

func (sorter *listSorter) sort(low, high int) {
	for low < high {
		sorter.orderPair(low, high)
		if high-low == 1 {
			return
		}
		middle := (low + high) / 2
		if !sorter.orderPair(low, middle) {
			sorter.orderPair(middle, high)
		}
		if high-low == 2 {
			return
		}
		sorter.swap(middle, high-1)
		// Recursing into the smaller partition bounds the stack depth to O(log n).
		if pivotIndex := sorter.partition(low, high); pivotIndex-low < high-pivotIndex {
			sorter.sort(low, pivotIndex-1)
			low = pivotIndex + 1
		} else {
			sorter.sort(pivotIndex+1, high)
			high = pivotIndex - 1
		}
	}
}

// partition moves the pivot from index high-1 to its final index, which it returns.
func (sorter *listSorter) partition(low, high int) int {
	pivot := sorter.items[high-1]
	for i, j := low, high-1; ; sorter.swap(i, j) {
		for i++; sorter.less(sorter.items[i], pivot); i++ {
			sorter.checkOrder(i <= high)
		}
		for j--; sorter.less(pivot, sorter.items[j]); j-- {
			sorter.checkOrder(j >= low)
		}
		if j < i {
			sorter.swap(high-1, i)
			return i
		}
	}
}

func (sorter *listSorter) checkOrder(ok bool) {
	if !ok {
		sorter.call.Throw(diag.Errorf("invalid order function for sorting").
			WithHint("the comparator must return false for equal items, so use < and not <="))
	}
}
