package stdlib

import (
	"encoding/hex"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/hferry/hferry/engine/testsupport/testcluster"
)

// generateJavaCases returns pairs of a function's name and its argument.
func generateJavaCases() (cases [][2]string) {
	addCases := func(name string, arguments ...string) {
		for _, argument := range arguments {
			cases = append(cases, [2]string{name, argument})
		}
	}
	addCases("bytes.long", "0", "-1", "9223372036854775807", "-9223372036854775808")
	addCases("bytes.int", "2147483647", "-2147483648")
	addCases("bytes.short", "32767", "-32768")
	addCases("bytes.bool", "true", "False")
	addCases("bytes.to_bool", "\x00", "\x01", "\xff")
	addCases(
		"bytes.decimal",
		"0",
		"-0.00",
		"127",
		"128",
		"-128",
		"-129",
		"255",
		"-256",
		"-32768",
		"1E+3",
		"1e-999999999",
		"18446744073709551616",
	)
	for _, name := range []string{"bytes.float", "bytes.double"} {
		addCases(
			name,
			"0",
			"-0.0",
			"NaN",
			"Infinity",
			"-Infinity",
			"1.4E-45",
			"3.4028235E38",
			"16777216",
			"7.038531e-26",
		)
	}
	for _, name := range []string{"hash.java_string", "text.upper"} {
		addCases(name, "", "polygenelubricants", "straße ǆ ﬁ", "日本語", "a😀b")
	}
	random := rand.New(rand.NewPCG(1, 1))
	generateRandomBytes := func(n int) string {
		b := make([]byte, n)
		for i := range b {
			b[i] = byte(random.Uint32())
		}
		return string(b)
	}
	for range 100 {
		n := int64(random.Uint64()) >> random.IntN(64)
		addCases("bytes.long", fmt.Sprint(n))
		addCases("bytes.int", fmt.Sprint(int32(n)))
		addCases("bytes.short", fmt.Sprint(int16(n)))
		addCases("bytes.float", fmt.Sprintf("%.12e", random.NormFloat64()*math.Pow10(random.IntN(60)-30)))
		addCases("bytes.double", fmt.Sprintf("%.20e", random.NormFloat64()*math.Pow10(random.IntN(600)-300)))
		addCases(
			"bytes.decimal",
			fmt.Sprintf("%d.%d", n, random.Uint64()>>random.IntN(64)),
			fmt.Sprintf("%de%d", n, random.IntN(40)-20),
		)
		addCases("bytes.to_long", generateRandomBytes(8))
		addCases("bytes.to_int", generateRandomBytes(4))
		addCases("bytes.to_short", generateRandomBytes(2))
		addCases(
			"bytes.to_decimal",
			"\x00\x00\x00"+string(rune(random.IntN(40)))+generateRandomBytes(1+random.IntN(20)),
		)
		addCases("rowkey.reverse_time", fmt.Sprint(random.Int64N(4e12)))
		for _, name := range []string{"bytes.escape", "hash.murmur3", "hash.crc32", "salt"} {
			addCases(name, generateRandomBytes(1+random.IntN(20)))
		}
	}
	return cases
}

func TestEncodingsAgreeWithHBase(t *testing.T) {
	javaRunner := testcluster.StartHFileChecker(t)
	cases := generateJavaCases()
	var input, program strings.Builder
	program.WriteString(requireAll + "local function salt(key) return rowkey.salt(key, 251) end\n")
	for _, c := range cases {
		argument := hex.EncodeToString([]byte(c[1]))
		fmt.Fprintln(&input, c[0], argument)
		fmt.Fprintf(&program, "print(bytes.hex(tostring(%s(bytes.from_hex(%q)))))\n", c[0], argument)
	}
	javaOutput, err := javaRunner.Exec(".", input.String(), "java", "testdata/Encode.java")
	if err != nil {
		t.Fatal(err)
	}
	output, err := runLua(t, program.String())
	if err != nil {
		t.Fatal(err)
	}
	actual, expected := strings.Split(output, "\n"), strings.Split(javaOutput, "\n")
	for i, c := range cases {
		if actual[i] != expected[i] {
			t.Errorf("%s(%q) returned %s; expected %s", c[0], c[1], actual[i], expected[i])
		}
	}
}
