package lua

import (
	"maps"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

// TestTableMatchesMap applies the same random stores and deletions to a Table and to a Go map.
func TestTableMatchesMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	runInVM(t, func(c *Call) {
		table := c.NewTable(0, 0)
		expected := map[Value]Value{}
		for step := range 5000 {
			n := random.IntN(20)
			key := []Value{c.Num(float64(n)), c.Num(float64(n) + 0.5), c.Text(strconv.Itoa(n))}[random.IntN(3)]
			value := c.Num(float64(step))
			expected[key] = value
			// Alternating phases of growth and deletion exercise tombstone compaction.
			if random.IntN(10) < []int{1, 8}[step/250%2] {
				value = NilValue
				delete(expected, key)
			}
			c.Set(table, key, value)
			actual := map[Value]Value{}
			visitCount := 0
			for k, _ := c.Next(table, NilValue); !IsNil(k); k, _ = c.Next(table, k) {
				actual[k] = table.Get(k)
				visitCount++
			}
			length := table.Len()
			isBorder := (length == 0 || !IsNil(table.GetInt(length))) && IsNil(table.GetInt(length+1))
			if !maps.Equal(actual, expected) || visitCount != len(expected) || !isBorder {
				t.Errorf("step %d: Len() = %d (is border: %t), %d visits, entries %v; expected a border and %v",
					step, length, isBorder, visitCount, actual, expected)
				return
			}
		}
	})
}

func TestTableIterationOrderWithDeletion(t *testing.T) {
	runInVM(t, func(c *Call) {
		table := c.NewTable(0, 0)
		for _, key := range []Value{c.Text("z"), c.Num(2), c.Num(9), c.Text("a"), c.Num(1)} {
			c.Set(table, key, True)
		}
		var keys []string
		for key, _ := c.Next(table, NilValue); !IsNil(key); key, _ = c.Next(table, key) {
			text, _ := ToText(key)
			keys = append(keys, text)
			c.Set(table, key, NilValue)
		}
		const expected = "1 2 z 9 a"
		if actual := strings.Join(keys, " "); actual != expected {
			t.Errorf("Next returned the keys %q, expected %q", actual, expected)
		}
	})
}

func TestTableKeys(t *testing.T) {
	for source, expected := range map[string]string{
		`local t = {} t[nil] = 1`:                          "x.lua:1: table index is nil",
		`local t = {} t[0/0] = 1`:                          "x.lua:1: table index is NaN",
		`local t = { [1] = "a", ["1"] = "b" } return t[1]`: "a",
		`local t, z = {}, 0 t[z] = "a" return t[-z]`:       "a",
	} {
		actual, _, _ := strings.Cut(evaluateSource(t, source), "\n")
		if actual != expected {
			t.Errorf("evaluateSource(%q) = %q, expected %q", source, actual, expected)
		}
	}
}
