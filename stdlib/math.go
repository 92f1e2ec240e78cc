package stdlib

import (
	"math"
	"math/rand/v2"
	"strconv"

	"github.com/hferry/hferry/lua"
)

func init() {
	newConstant := func(n float64) func(*lua.VM) lua.Value { return func(vm *lua.VM) lua.Value { return vm.Num(n) } }
	registerModule(&Module{
		Name:   "math",
		Global: true,
		Doc: "Lua 5.1's math library. Angles are in radians. The last digit of a logarithm, a power or a " +
			"trigonometric function may differ from C's.",
		Constants: []Constant{
			{Name: "math.huge", Doc: "Infinity.", Type: Number, Value: newConstant(math.Inf(1))},
			{Name: "math.pi", Doc: "The number π.", Type: Number, Value: newConstant(math.Pi)},
		},
		Funcs: append([]Func{
			declareUnaryMathFunc("abs", "Returns the absolute value of x.", math.Abs, "-2", "2"),
			declareUnaryMathFunc("ceil", "Rounds up to an integer.", math.Ceil, "1.2", "2"),
			declareUnaryMathFunc("floor", "Rounds down to an integer.", math.Floor, "-1.2", "-2"),
			declareUnaryMathFunc("sqrt", "Returns the square root.", math.Sqrt, "9", "3"),
			declareUnaryMathFunc("exp", "Returns e to the power of x.", math.Exp, "1", "2.718281828459045"),
			declareUnaryMathFunc("log", "Returns the natural logarithm.", math.Log, "1", "0"),
			declareUnaryMathFunc(
				"log10",
				"Returns the logarithm to base 10, exactly for a power of ten.",
				log10,
				"1000",
				"3",
			),
			declareUnaryMathFunc("sin", "Returns the sine.", math.Sin, "math.pi / 2", "1"),
			declareUnaryMathFunc("cos", "Returns the cosine.", math.Cos, "math.pi", "-1"),
			declareUnaryMathFunc("tan", "Returns the tangent.", math.Tan, "0", "0"),
			declareUnaryMathFunc("asin", "Returns the arc sine.", asin, "1", "1.5707963267948966"),
			declareUnaryMathFunc("acos", "Returns the arc cosine.", acos, "1", "0"),
			declareUnaryMathFunc("atan", "Returns the arc tangent.", math.Atan, "1", "0.7853981633974483"),
			declareUnaryMathFunc("sinh", "Returns the hyperbolic sine.", math.Sinh, "0", "0"),
			declareUnaryMathFunc("cosh", "Returns the hyperbolic cosine.", math.Cosh, "0", "1"),
			declareUnaryMathFunc("tanh", "Returns the hyperbolic tangent.", math.Tanh, "0", "0"),
			declareUnaryMathFunc(
				"deg",
				"Converts radians to degrees.",
				func(x float64) float64 { return x / radiansPerDegree },
				"math.pi",
				"180",
			),
			declareUnaryMathFunc(
				"rad",
				"Converts degrees to radians.",
				func(x float64) float64 { return x * radiansPerDegree },
				"180",
				"3.141592653589793",
			),
			declareBinaryMathFunc(
				"atan2",
				"Returns the arc tangent of x / y, in the quadrant that their signs give.",
				math.Atan2,
				"0, -1",
				"3.141592653589793",
			),
			declareBinaryMathFunc("pow", "Returns `x ^ y`.", lua.Pow, "2, 10", "1024"),
			declareBinaryMathFunc(
				"fmod",
				"Returns the remainder of x / y with the sign of x, as Java's `%` does.",
				fmod,
				"-7, 3",
				"-1",
			),
			declareBinaryMathFunc("mod", "A deprecated alias of `math.fmod`.", fmod, "7, 3", "1"),
			declareBinaryMathFunc("ldexp", "Returns `x * 2 ^ y`, for an integer y.", ldexp, "0.5, 4", "8"),
		}, declareOtherMathFuncs()...),
	})
}

func declareOtherMathFuncs() []Func {
	return []Func{
		{
			Name:     "math.frexp",
			Doc:      "Splits x into m and e, so that x is `m * 2 ^ e` and m is from 0.5 up to 1 in magnitude.",
			Params:   parseParams("x number"),
			Returns:  parseParams("m number", "e integer"),
			Examples: []Example{{Lua: `math.frexp(8)`, Expected: "0.5, 4"}},
			Call: func(c *lua.Call) {
				fraction, exponent := math.Frexp(c.Number(1))
				c.PushNumber(fraction)
				c.PushInt(exponent)
			},
		},
		{
			Name:     "math.modf",
			Doc:      "Splits x into its integer and fractional parts.",
			Params:   parseParams("x number"),
			Returns:  parseParams("integer_part number", "fraction number"),
			Examples: []Example{{Lua: `math.modf(-3.25)`, Expected: "-3, -0.25"}},
			Call: func(c *lua.Call) {
				integerPart, fraction := math.Modf(c.Number(1))
				if math.IsInf(integerPart, 0) {
					fraction = math.Copysign(0, integerPart)
				}
				c.PushNumber(integerPart)
				c.PushNumber(fraction)
			},
		},
		{
			Name:     "math.max",
			Doc:      "Returns the largest argument.",
			Params:   parseParams("x number", "... number"),
			Returns:  parseParams("n number"),
			Examples: []Example{{Lua: `math.max(1, 3, 2)`, Expected: "3"}},
			Call:     func(c *lua.Call) { pushExtremum(c, 1) },
		},
		{
			Name:     "math.min",
			Doc:      "Returns the smallest argument.",
			Params:   parseParams("x number", "... number"),
			Returns:  parseParams("n number"),
			Examples: []Example{{Lua: `math.min(1, 3, 2)`, Expected: "1"}},
			Call:     func(c *lua.Call) { pushExtremum(c, -1) },
		},
		{
			Name: "math.random",
			Doc: "Returns a number from 0 up to 1, or an integer from 1 to m, or one from m to n. It depends only on " +
				"the seed and the row's position in the input, so a job is deterministic. It is not " +
				"cryptographically secure.",
			Params:  parseParams("m? integer", "n? integer"),
			Returns: parseParams("n number"),
			Examples: []Example{
				{Lua: `math.random(5, 5)`, Expected: "5"},
				{Lua: `math.random(0)`, Err: "interval is empty"},
			},
			Call: generateRandom,
		},
		{
			Name: "math.randomseed",
			Doc: "At the top level, sets the seed for all rows; it starts as 0. In `map`, it makes the rest of that " +
				"row's numbers depend on this seed alone.",
			Params: parseParams("seed number"),
			Examples: []Example{{Lua: `(function() math.randomseed(7); local a = math.random(); math.randomseed(7); ` +
				`return a == math.random() end)()`, Expected: "true"}},
			Call: setRandomSeed,
		},
	}
}

func declareUnaryMathFunc(name, doc string, compute func(float64) float64, argument, expected string) Func {
	return Func{
		Name: "math." + name, Doc: doc, Params: parseParams("x number"), Returns: parseParams("n number"),
		Examples: []Example{{Lua: "math." + name + "(" + argument + ")", Expected: expected}},
		Call:     func(c *lua.Call) { c.PushNumber(compute(c.Number(1))) },
	}
}

func declareBinaryMathFunc(name, doc string, compute func(x, y float64) float64, arguments, expected string) Func {
	declaration := declareUnaryMathFunc(name, doc, nil, arguments, expected)
	declaration.Params = parseParams("x number", "y number")
	declaration.Call = func(c *lua.Call) { c.PushNumber(compute(c.Number(1), c.Number(2))) }
	return declaration
}

const radiansPerDegree = math.Pi / 180

// Go's Asin and Acos lose half their digits near 1.
func asin(x float64) float64 { return math.Atan2(x, math.Sqrt((1-x)*(1+x))) }
func acos(x float64) float64 { return 2 * math.Atan2(math.Sqrt(1-x), math.Sqrt(1+x)) }

// log10 computes relative to the nearest power of ten, because scripts count digits with it and math.Log10 of an
// exact power of ten can round below the integer result.
func log10(x float64) float64 {
	estimate := math.Log(x) / math.Ln10
	nearestExponent := math.Round(estimate)
	if !(math.Abs(estimate-nearestExponent) < 1e-9) {
		return estimate
	}
	power, _ := strconv.ParseFloat("1e"+strconv.Itoa(int(nearestExponent)), 64)
	return nearestExponent + math.Log1p((x-power)/power)/math.Ln10
}

func fmod(x, y float64) float64 {
	if lua.IsSafeInteger(x) && lua.IsSafeInteger(y) && y != 0 {
		return math.Copysign(float64(int64(x)%int64(y)), x) // faster than the bitwise loop of math.Mod
	}
	return math.Mod(x, y)
}

func ldexp(x, exponent float64) float64 { return math.Ldexp(x, int(max(-1e4, min(exponent, 1e4)))) }

// pushExtremum pushes the largest argument if direction is 1, or the smallest if it is -1. NaN compares as in C.
func pushExtremum(c *lua.Call, direction float64) {
	extremum := c.Number(1)
	for i := 2; i <= c.NArgs(); i++ {
		if n := c.Number(i); n*direction > extremum*direction {
			extremum = n
		}
	}
	c.PushNumber(extremum)
}

type randomState struct {
	source rand.PCG
	seed   uint64 // set at the top level
	row    uint64 // the row that source was last seeded for
}

var randomStates = lua.NewSlot[randomState]()

func generateRandom(c *lua.Call) {
	getJobVM(c).checkNotMemoized(c, "math.random")
	state := randomStates.Get(c.VM)
	if row := c.RowNumber(); row != state.row {
		state.row = row
		state.source.Seed(state.seed, c.Row().Seed)
	}
	random := rand.New(&state.source)
	low, high := 1, 0
	switch c.NArgs() {
	case 0:
		c.PushNumber(random.Float64())
		return
	case 1:
		high = c.Int(1)
	case 2:
		low, high = c.Int(1), c.Int(2)
	default:
		c.Errorf("wrong number of arguments")
	}
	if low > high {
		c.ArgErrorf(c.NArgs(), "interval is empty")
	}
	c.PushInt(low + random.IntN(high-low+1))
}

func setRandomSeed(c *lua.Call) {
	getJobVM(c).checkNotMemoized(c, "math.randomseed")
	seed, state := math.Float64bits(c.Number(1)), randomStates.Get(c.VM)
	state.row = c.RowNumber()
	if c.Row() == nil {
		state.seed = seed
	}
	state.source.Seed(seed, 0)
}
