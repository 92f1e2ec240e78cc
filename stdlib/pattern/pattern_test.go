package pattern

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/hferry/hferry/lua/diag"
)

var errStepLimit = errors.New("too many steps")

// findWithStepLimit returns errStepLimit after budget steps.
func findWithStepLimit(budget int, p *Pattern, text string) (start, end int, err error) {
	matcher := Matcher{Charge: func(steps int) {
		budget -= steps
		if budget < 0 {
			panic(errStepLimit)
		}
	}}
	defer func() {
		if budget < 0 {
			err = recover().(error)
		}
	}()
	return matcher.Find(p, text, 0)
}

func TestFind(t *testing.T) {
	for _, c := range []struct{ pattern, text, expected string }{
		{"%d+", "ab123c", "123"},
		{"^%s*(.-)%s*$", " a b ", " a b "},
		{"[%w-_]+", "a-b_c.d", "a-b_c"},
		{"[]]", "a]", "]"},
		{"[^]]+", "]ab]", "ab"},
		{"%b()", "f(a(b)c)d", "(a(b)c)"},
		{"%f[%w]cat", "concat cat", "cat"},
		{"(a+)b%1", "aaabaa", "aabaa"},
		{"a?ab", "ab", "ab"},
		{"a$b", "a$b", "a$b"},
		{"\x00.", "a\x00b", "\x00b"},
		{"[\xc3-\xc4]+", "caf\xc3\xa9", "\xc3"},
		{"x[", "abc", "no match"},
		{"a[", "abc", "malformed pattern (missing ']')"},
		{"a%", "abc", "malformed pattern (ends with '%')"},
		{"(a%1)", "aa", "invalid capture index"},
		{"a)", "a", "invalid pattern capture"},
		{strings.Repeat("()", 33), "a", "too many captures"},
	} {
		actual := "no match"
		if start, end, err := findWithStepLimit(1000, Compile(c.pattern), c.text); err != nil {
			actual = diag.Render(err)
		} else if start >= 0 {
			actual = c.text[start:end]
		}
		if actual != c.expected {
			t.Errorf("Find(%q, %q) returned %q; expected %q", c.pattern, c.text, actual, c.expected)
		}
	}
}

func TestBacktrackingHitsStepLimit(t *testing.T) {
	_, _, err := findWithStepLimit(100_000, Compile(strings.Repeat("a*", 30)+"b"), strings.Repeat("a", 100))
	if !errors.Is(err, errStepLimit) {
		t.Fatalf("Find of 30 a* items and b in 100 bytes returned error %v; expected errStepLimit", err)
	}
}

func TestCommonFailuresTakeLinearSteps(t *testing.T) {
	text := strings.Repeat(" ", 1<<20) + "x"
	for _, source := range []string{"%s+$", "(.-),", "(.*)=(.*)", "([^,]*),", "%s*y"} {
		if start, _, err := findWithStepLimit(4*len(text), Compile(source), text); start >= 0 || err != nil {
			t.Errorf("Find(%q) returned start %d, error %v; expected no match", source, start, err)
		}
	}
}

func TestLongPatternNeedsNoStack(t *testing.T) {
	const n = 200_000
	_, end, err := findWithStepLimit(2*n, Compile(strings.Repeat("a?", n)), strings.Repeat("a", n))
	if end != n || err != nil {
		t.Fatalf("Find of %d a? items returned end %d, error %v; expected end %d", n, end, err, n)
	}
}

// FuzzOptimisations checks that the optimisations of Compile and Find change no result.
func FuzzOptimisations(f *testing.F) {
	f.Add("(%d+)%.(%d*)$", "1.2 33.45")
	f.Add("(.-)%f[%a]()[a-c]?%b<>%1", "xa<<>>x")
	f.Add("^[^%s]*%s+", "ab  c")
	f.Fuzz(func(t *testing.T, source, text string) {
		p, unoptimised := Compile(source), Compile(source)
		for i := range unoptimised.items {
			if unoptimised.items[i].op == opPossessive {
				unoptimised.items[i].op = opGreedy
			}
		}
		totalSteps := 0
		charge := func(steps int) {
			totalSteps += steps
			if totalSteps > 1<<16 {
				t.SkipNow()
			}
		}
		optimisedMatcher, referenceMatcher := Matcher{Charge: charge}, Matcher{Charge: charge}
		expectedStart, expectedEnd := -1, -1
		var expectedErr error
		for i := 0; i <= len(text) && expectedEnd < 0 && expectedErr == nil && (i == 0 || !p.Anchored); i++ {
			expectedStart = i
			expectedEnd, expectedErr = referenceMatcher.matchAt(unoptimised, text, i)
		}
		start, end, err := optimisedMatcher.Find(p, text, 0)
		boundCount := 2 * len(p.Captures)
		hasEqualCaptures := slices.Equal(
			optimisedMatcher.captureBounds[:boundCount],
			referenceMatcher.captureBounds[:boundCount],
		)
		if end != expectedEnd || (err == nil) != (expectedErr == nil) ||
			end >= 0 && (start != expectedStart || !hasEqualCaptures) {
			t.Fatalf("Find(%q, %q) returned [%d, %d), error %v; expected [%d, %d), error %v",
				source, text, start, end, err, expectedStart, expectedEnd, expectedErr)
		}
	})
}
