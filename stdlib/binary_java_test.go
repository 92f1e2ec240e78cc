package stdlib

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/hferry/hferry/engine/testsupport/testcluster"
)

// runReadCells returns the output of testdata/ReadCells.java for each of inputLines.
func runReadCells(t *testing.T, inputLines []string) []string {
	t.Helper()
	input := strings.Join(inputLines, "\n") + "\n"
	output, err := testcluster.StartHFileChecker(t).Exec(".", input, "java", "testdata/ReadCells.java")
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(output, "\n")
}

func collectPrintedLines(t *testing.T, source string) []string {
	t.Helper()
	_, host, err := startWithModules(t, source)
	if err != nil {
		t.Fatal(err)
	}
	return host.printedLines
}

func TestJavaReadsAvroAndProtobufCells(t *testing.T) {
	cases := []struct{ format, schema, value, expectedInJava string }{{
		"avro", "avro_order", "sample_avro_order",
		"id=-9223372036854775808 note=null count=1 weight=0.1 ratio=1.0E-300 urgent=true state=PAID " +
			"price=1234567890123456789012345678.90 refund=-0.05 day=-1 created=1709647620123456 " +
			"tags=[a, ] stock={k=-7} parent=null",
	}, {
		"protobuf", "proto_order", "sample_proto_order",
		`id: -9223372036854775808 serial: 18446744073709551615 delta: -3 hash: 9007199254740993 weight: 0.1 ` +
			`price: 1.0E-300 urgent: true note: "" token: "\000\001" state: PAID items { sku: "\303\251" count: -1 } ` +
			`sizes: 1 sizes: 300 stock { key: "b" value: 0 } labels { key: -1 value: "one" } ` +
			`created { seconds: -1 nanos: 123456789 } iban: "X"`,
	}}
	var inputLines []string
	for _, c := range cases {
		source := fmt.Sprintf(`print("%s " .. bytes.hex(%s:encode(%s)))`, c.format, c.schema, c.value)
		inputLines = append(inputLines, collectPrintedLines(t, loadSchemas+source)...)
	}
	outputLines := runReadCells(t, inputLines)
	for i, c := range cases {
		fields, javaHex, _ := strings.Cut(outputLines[i], "\t")
		if fields != c.expectedInJava {
			t.Errorf("Java read the %s cell as\n%s\nexpected\n%s", c.format, fields, c.expectedInJava)
		}
		checkExample(t, loadSchemas, Example{
			Lua: fmt.Sprintf(`json.encode(%s:decode(bytes.from_hex(%q))) == json.encode(%s)`,
				c.schema, javaHex, c.value),
			Expected: "true",
		})
	}
}

const printLikeReadCells = `
local decimal = require "decimal"
local function print_varints(n)
  local encoded = bytes.vint(n) .. bytes.varint(n) .. bytes.zigzag(n)
  local first, second_position = bytes.to_vint(encoded, 1)
  local second, third_position = bytes.to_varint(encoded, second_position)
  print(("%s %d %d %d"):format(bytes.hex(encoded), first, second, (bytes.to_zigzag(encoded, third_position))))
end
local function print_decimals(a, b, scale)
  local results = { decimal.add(a, b), decimal.sub(a, b), decimal.mul(a, b), decimal.compare(a, b) }
  for _, mode in ipairs({ "up", "down", "ceiling", "floor", "half_up", "half_down", "half_even" }) do
    table.insert(results, decimal.round(a, scale, mode))
    table.insert(results, decimal.div(a, b, scale, mode))
  end
  local is_exact, quotient = pcall(decimal.div, a, b)
  print(table.concat(results, " ") .. " " .. (is_exact and quotient or "none"))
end
`

func TestVarintsAndDecimalsAgreeWithJava(t *testing.T) {
	var inputLines []string
	var program strings.Builder
	addCase := func(operation string, arguments ...string) {
		inputLines = append(inputLines, operation+" "+strings.Join(arguments, " "))
		fmt.Fprintf(&program, "print_%s('%s')\n", operation, strings.Join(arguments, "', '"))
	}
	for _, n := range []int64{0, -1, 127, 128, -112, -113, 255, 256, -256, -257, math.MaxInt64, math.MinInt64} {
		addCase("varints", fmt.Sprint(n))
	}
	random := rand.New(rand.NewPCG(1, 1))
	generateInteger := func() int64 { return int64(random.Uint64()) >> random.IntN(64) }
	for range 200 {
		addCase("varints", fmt.Sprint(generateInteger()))
		scale := fmt.Sprint(random.IntN(8) - 2)
		longDecimal := fmt.Sprintf("%d%de%d", generateInteger(), random.Uint32(), random.IntN(20)-15)
		addCase("decimals", longDecimal, fmt.Sprintf("%de%d", generateInteger()|1, random.IntN(10)-8), scale)
		// Small multiples of 5 and powers of 2 give ties and finite quotients.
		tieDecimal := fmt.Sprintf("%de-%d", 5*(random.IntN(200)-100), random.IntN(4))
		addCase("decimals", tieDecimal, fmt.Sprintf("%de-%d", -10<<random.IntN(12), random.IntN(3)), scale)
	}
	expected, actual := runReadCells(t, inputLines), collectPrintedLines(t, printLikeReadCells+program.String())
	for i, line := range inputLines {
		if actual[i] != expected[i] {
			t.Errorf("Lua output for %q:\nactual   %s\nexpected %s", line, actual[i], expected[i])
		}
	}
}
