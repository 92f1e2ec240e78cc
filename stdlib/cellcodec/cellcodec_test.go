package cellcodec

import (
	"math"
	"testing"
)

func TestExceededBudgetChargesNothingMore(t *testing.T) {
	chargedBytes := 0
	budget := NewDecodeBudget(0, func(bytes int) { chargedBytes += bytes })
	if err := budget.Allocate(2, 100); err != nil {
		t.Fatal(err)
	}
	if budget.Allocate(math.MaxInt64, ValueBytes) == nil || budget.Allocate(1, 1) == nil || chargedBytes != 200 {
		t.Errorf("Allocate(MaxInt64, ValueBytes), Allocate(1, 1): %d bytes charged; expected 200 and two errors",
			chargedBytes)
	}
}

func TestOnlySuccessfulEstimateIsCharged(t *testing.T) {
	chargedBytes := 0
	budget := NewEncodeBudget(func(bytes int) { chargedBytes += bytes })
	for _, estimateErr := range []error{ErrTooDeep, nil} {
		err := budget.AllocateEstimate(func(dryRun *Budget) error {
			if err := dryRun.Allocate(1, 100); err != nil {
				t.Fatal(err)
			}
			return estimateErr
		})
		if (err == nil) != (estimateErr == nil) {
			t.Errorf("AllocateEstimate returned error %v; expected %v", err, estimateErr)
		}
	}
	if chargedBytes != 100 {
		t.Errorf("AllocateEstimate charged %d bytes; expected 100", chargedBytes)
	}
}
