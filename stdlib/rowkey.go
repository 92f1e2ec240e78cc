package stdlib

import (
	"math"
	"strconv"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

func init() {
	registerModule(&Module{
		Name: "rowkey",
		Doc:  "Row key design: salting, padding and reversal, to control sort order and avoid region hotspotting.",
		Funcs: []Func{{
			Name: "rowkey.salt",
			Doc: "Prefixes key with a salt byte from 0 to buckets - 1, as Phoenix computes it for `SALT_BUCKETS`. " +
				"There may be up to 256 buckets.",
			Params:   parseParams("key string", "buckets integer"),
			Returns:  parseParams("key string"),
			Examples: []Example{{Lua: `rowkey.salt("a", 10)`, Expected: `\x08a`}},
			Call:     saltRowKey,
		}, {
			Name: "rowkey.pad",
			Doc: "Zero-pads an integer to width digits, so that row keys sort in numeric order. A negative or longer " +
				"number is an error.",
			Params:  parseParams("n integer|string", "width integer"),
			Returns: parseParams("digits string"),
			Examples: []Example{
				{Lua: `rowkey.pad(42, 6)`, Expected: "000042"},
				{Lua: `rowkey.pad(1234, 3)`, Err: "1234 has more than 3 digits"},
				{Lua: `rowkey.pad(-1, 3)`, Err: "-1 is negative"},
			},
			Call: padRowKey,
		}, {
			Name:     "rowkey.reverse",
			Doc:      "Reverses the bytes of a key, so that consecutive ids fall in different regions.",
			Params:   parseParams("key string"),
			Returns:  parseParams("key string"),
			Examples: []Example{{Lua: `rowkey.reverse("100234")`, Expected: "432001"}},
			Call:     func(c *lua.Call) { pushReversed(c, readTextArg(c, 1)) },
		}, {
			Name: "rowkey.reverse_time",
			Doc: "Returns a reverse timestamp, Java's `Long.MAX_VALUE - ms`, as 19 digits, so that the newest sorts " +
				"first. For 8 bytes, pass the result to `bytes.long`.",
			Params:   parseParams("ms integer|string"),
			Returns:  parseParams("digits string"),
			Examples: []Example{{Lua: `rowkey.reverse_time(1709647620000)`, Expected: "9223370327207155807"}},
			Call: func(c *lua.Call) {
				const limit = 7e17 // keeps the result at 19 digits
				c.PushBuffer(
					strconv.AppendUint(c.Buffer(), math.MaxInt64-uint64(readBoundedArg(c, 1, -limit, 10*limit)), 10),
				)
			},
		}},
	})
}

func saltRowKey(c *lua.Call) {
	key, bucketCount := readTextArg(c, 1), int32(readBoundedArg(c, 2, 1, 256))
	if key == "" {
		c.ArgErrorf(1, "the key is empty")
	}
	hashCode := int32(1) // Java's Arrays.hashCode, whose bytes are signed
	for i := range len(key) {
		hashCode = 31*hashCode + int32(int8(key[i]))
	}
	bucket := hashCode % bucketCount
	c.PushBuffer(appendCharged(c, append(c.Buffer(), byte(max(bucket, -bucket))), key))
}

func padRowKey(c *lua.Call) {
	b := c.Buffer()
	if n, ok := lua.AsNumber(c.Arg(1)); ok && n >= 0 && n < lua.MaxExact && lua.IsSafeInteger(n) {
		b = strconv.AppendInt(b, int64(n), 10)
	} else {
		d, err := readDecimalArg(c, 1).Rescale(0)
		if err != nil {
			c.ArgErrorf(1, "%s %w", formatArg(c, 1), err)
		}
		if d.Negative && d.Digits != "" {
			c.ThrowArg(1, diag.Errorf("%s is negative, so it would sort out of order", formatArg(c, 1)).
				WithHint("add an offset first"))
		}
		b = appendCharged(c, b, d.Digits)
	}
	digitCount, width := len(b), int(readBoundedArg(c, 2, 1, math.MaxInt16))
	if digitCount > width {
		c.ThrowArg(1, diag.Errorf("%s has more than %d digits, so it would sort out of order", formatArg(c, 1), width).
			WithHint("increase the width argument"))
	}
	b = growBuffer(c, b, width-digitCount)[:width]
	copy(b[width-digitCount:], b[:digitCount])
	for i := range width - digitCount {
		b[i] = '0'
	}
	c.PushBuffer(b)
}
