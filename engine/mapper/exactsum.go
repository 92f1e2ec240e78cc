package mapper

import (
	"math"
	"math/big"
)

// An ExactSum adds finite doubles without rounding, so that its value does not depend on their order.
type ExactSum struct {
	// The sum is Integer + Scaled * 2^-sumScaleBits. Most counters need only Integer, and Scaled stays nil.
	Integer int64
	Scaled  *big.Int

	addend big.Int // a reused buffer
}

const (
	mantissaBits = 53
	// sumScaleBits makes the mantissa of the smallest double, 2^-1074, an integer.
	sumScaleBits = 1073 + mantissaBits
	// maxIntegerTerm keeps the sum of two terms within an int64.
	maxIntegerTerm = 1 << 61
)

// Add adds term, which must be finite.
func (s *ExactSum) Add(term float64) {
	if integer := int64(term); math.Abs(term) <= maxIntegerTerm && float64(integer) == term {
		s.addInteger(integer)
		return
	}
	fraction, exponent := math.Frexp(term)
	s.addScaled(int64(fraction*(1<<mantissaBits)), exponent-mantissaBits)
}

// AddSum adds the value of other.
func (s *ExactSum) AddSum(other *ExactSum) {
	s.addInteger(other.Integer)
	if other.Scaled != nil {
		s.addScaled(0, 0)
		s.Scaled.Add(s.Scaled, other.Scaled)
	}
}

func (s *ExactSum) addInteger(term int64) {
	s.Integer += term
	if s.Integer > maxIntegerTerm || s.Integer < -maxIntegerTerm {
		s.addScaled(s.Integer, 0)
		s.Integer = 0
	}
}

// addScaled adds mantissa * 2^exponent.
func (s *ExactSum) addScaled(mantissa int64, exponent int) {
	if s.Scaled == nil {
		s.Scaled = new(big.Int)
	}
	s.addend.SetInt64(mantissa)
	s.Scaled.Add(s.Scaled, s.addend.Lsh(&s.addend, uint(sumScaleBits+exponent)))
}

// Float64 returns the double that is nearest to the sum.
func (s *ExactSum) Float64() float64 {
	if s.Scaled == nil {
		return float64(s.Integer)
	}
	scaled := new(big.Int).Lsh(big.NewInt(s.Integer), sumScaleBits)
	total := new(big.Float).SetInt(scaled.Add(scaled, s.Scaled))
	nearest, _ := total.SetMantExp(total, -sumScaleBits).Float64()
	return nearest
}
