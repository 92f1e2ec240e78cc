package stdlib

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/stdlib/decimal"
)

func init() {
	registerModule(&Module{
		Name: "decimal",
		Doc: "Exact arithmetic for money and for integers past 2^53, with the scales of Java's BigDecimal. An " +
			"operand is decimal text or a number, and a result is text. Each may have up to 10,000 digits. The " +
			"scale is the number of decimal places.",
		Funcs: []Func{
			declareDecimalOperator("add", "Returns a + b, at the larger of their scales.", decimal.Add,
				Example{Lua: `decimal.add("0.10", "0.2")`, Expected: "0.30"},
				Example{Lua: `decimal.add("9007199254740993", 2)`, Expected: "9007199254740995"}),
			declareDecimalOperator("sub", "Returns a - b, at the larger of their scales.", decimal.Subtract,
				Example{Lua: `decimal.sub(5, "5.25")`, Expected: "-0.25"}),
			declareDecimalOperator("mul", "Returns a * b, at the sum of their scales.", decimal.Multiply,
				Example{Lua: `decimal.mul("19.90", "0.5")`, Expected: "9.950"}),
			{
				Name: "decimal.div",
				Doc: "Returns a / b, rounded to scale as by `decimal.round`. With no scale the quotient is exact, " +
					"and one with no finite expansion is an error.",
				Params:  parseParams("a string|number", "b string|number", "scale? integer", "mode? string"),
				Returns: parseParams("quotient string"),
				Examples: []Example{
					{Lua: `decimal.div("10.00", 4), decimal.div(2, 3, 4)`, Expected: "2.50, 0.6667"},
					{Lua: `decimal.div(1, 3)`, Err: "no finite decimal expansion"},
				},
				Call: divideDecimals,
			},
			{
				Name: "decimal.round",
				Doc: "Rounds or pads n to scale, which is 0 by default and may be negative. The mode is one of " +
					"Java's: `half_up` (the default; a tie rounds away from zero), `half_even`, `half_down`, `up`, " +
					"`down`, `ceiling` or `floor`.",
				Params:  parseParams("n string|number", "scale? integer", "mode? string"),
				Returns: parseParams("rounded string"),
				Examples: []Example{
					{Lua: `decimal.round("2.665", 2), decimal.round("2.665", 2, "half_even")`, Expected: "2.67, 2.66"},
					{Lua: `decimal.round(7, 2), decimal.round(1250, -2)`, Expected: "7.00, 1300"},
				},
				Call: func(c *lua.Call) {
					pushDecimal(c, decimal.Round(readDecimalOperand(c, 1), readScale(c, 2), readRoundingMode(c, 3)))
				},
			},
			{
				Name: "decimal.compare",
				Doc: "Returns -1, 0 or 1 as a is less than, equal to or greater than b, regardless of their " +
					"scales.",
				Params:  parseParams("a string|number", "b string|number"),
				Returns: parseParams("order integer"),
				Examples: []Example{
					{Lua: `decimal.compare("9.5", "10"), decimal.compare("2.50", 2.5)`, Expected: "-1, 0"},
				},
				Call: func(c *lua.Call) {
					c.PushInt(decimal.Compare(readDecimalOperand(c, 1), readDecimalOperand(c, 2)))
				},
			},
		},
	})
}

func declareDecimalOperator(
	name, doc string,
	apply func(a, b decimal.Decimal) decimal.Decimal,
	examples ...Example,
) Func {
	return Func{
		Name: "decimal." + name, Doc: doc, Examples: examples,
		Params: parseParams("a string|number", "b string|number"), Returns: parseParams("result string"),
		Call: func(c *lua.Call) { pushDecimal(c, apply(readDecimalOperand(c, 1), readDecimalOperand(c, 2))) },
	}
}

// chargeForDigits counts arithmetic and radix conversion, which are quadratic in digitCount, against the step limit.
func chargeForDigits(c *lua.Call, digitCount int) {
	c.Step(20 + 2*digitCount + digitCount*digitCount/2000)
}

func readDecimalOperand(c *lua.Call, i int) decimal.Decimal {
	operand := readDecimalArg(c, i)
	if err := operand.CheckSize(); err != nil {
		c.ArgErrorf(i, "%s %w", formatArg(c, i), err)
	}
	chargeForDigits(c, operand.CountPlainDigits())
	return operand
}

func readScale(c *lua.Call, i int) int32 {
	if !c.Has(i) {
		return 0
	}
	scale := int(readBoundedArg(c, i, -decimal.MaxDigits, decimal.MaxDigits))
	chargeForDigits(c, max(scale, -scale))
	return int32(scale)
}

var roundingModes = map[string]decimal.RoundingMode{
	"half_up": decimal.HalfUp, "half_even": decimal.HalfEven, "half_down": decimal.HalfDown,
	"up": decimal.Up, "down": decimal.Down, "ceiling": decimal.Ceiling, "floor": decimal.Floor,
}

func readRoundingMode(c *lua.Call, i int) decimal.RoundingMode {
	name := c.OptString(i, "half_up")
	mode, ok := roundingModes[name]
	if !ok {
		c.ThrowArg(i, diag.Errorf("unknown rounding mode %s", lua.Quote(name)).
			WithHint("use one of %s", strings.Join(slices.Sorted(maps.Keys(roundingModes)), ", ")))
	}
	return mode
}

// pushDecimal pushes result as text. A negative scale is written as trailing zeros.
func pushDecimal(c *lua.Call, result decimal.Decimal) {
	err := result.CheckSize()
	if err == nil {
		result, err = result.Rescale(max(result.Scale, 0))
	}
	if err != nil {
		c.Throw(diag.Errorf("the decimal result %w", err).
			WithHint("reduce the scale of the operands with decimal.round"))
	}
	c.PushBuffer(append(c.Buffer(), result.String()...))
}

func divideDecimals(c *lua.Call) {
	dividend, divisor := readDecimalOperand(c, 1), readDecimalOperand(c, 2)
	var quotient decimal.Decimal
	var err error
	switch {
	case c.Has(3):
		quotient, err = decimal.Divide(dividend, divisor, readScale(c, 3), readRoundingMode(c, 4))
	case c.Has(4):
		c.ArgErrorf(3, "a rounding mode needs a scale")
	default:
		chargeForDigits(c, 3*len(divisor.Digits))
		quotient, err = decimal.DivideExactly(dividend, divisor)
	}
	if errors.Is(err, decimal.ErrNonTerminating) {
		c.Throw(diag.Errorf("cannot divide %s by %s: %w", formatArg(c, 1), formatArg(c, 2), err).
			WithHint("pass a scale, as in decimal.div(a, b, 2)"))
	}
	if err != nil {
		c.ArgErrorf(2, "%w", err)
	}
	pushDecimal(c, quotient)
}
