package mapper

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestExactSumIsIndependentOfOrderAndPartitioning(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for _, c := range []struct {
		terms    []float64
		expected float64
	}{
		{nil, 0},
		{slices.Repeat([]float64{0.1}, 10), 1},
		{[]float64{1e100, 1, -1e100, 0.5}, 1.5},
		{[]float64{math.MaxFloat64, math.MaxFloat64, -math.MaxFloat64}, math.MaxFloat64},
		{[]float64{math.SmallestNonzeroFloat64, -3, 3}, math.SmallestNonzeroFloat64},
		{slices.Repeat([]float64{-(1 << 61)}, 16), -(1 << 65)},
		{[]float64{1 << 53, 1, 1}, 1<<53 + 2},
	} {
		for range 20 {
			var partialSums [3]ExactSum
			for _, i := range rng.Perm(len(c.terms)) {
				partialSums[rng.IntN(len(partialSums))].Add(c.terms[i])
			}
			var total ExactSum
			for i := range partialSums {
				total.AddSum(&partialSums[i])
			}
			if actual := total.Float64(); actual != c.expected {
				t.Fatalf("sum of %v is %v, expected %v", c.terms, actual, c.expected)
			}
		}
	}
}
