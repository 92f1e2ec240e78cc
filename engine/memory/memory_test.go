package memory

import "testing"

func TestBudgetFitsLimit(t *testing.T) {
	for _, limit := range []int64{MinLimit, 256 << 20, 1 << 30, 200 << 30} {
		for _, maxWorkers := range []int{1, 2, 64, 4096} {
			lookupBytes := GetLookupLimit(limit)
			budget := ComputeBudget(limit, lookupBytes, maxWorkers)
			perWorker := budget.PerWorker.Sort + budget.PerWorker.Retain + workerOverhead
			total := processOverhead + lookupBytes + int64(budget.Workers)*perWorker
			if total > limit || budget.Workers < 1 || budget.Workers > maxWorkers ||
				budget.PerWorker.Sort < minSortBuffer {
				t.Errorf("ComputeBudget for limit %d and maxWorkers %d returned %+v (%d bytes); "+
					"expected both limits to hold and Sort >= %d", limit, maxWorkers, budget, total, minSortBuffer)
			}
		}
	}
}

func TestBudgetKeepsWorkersThatFit(t *testing.T) {
	if budget := ComputeBudget(1<<30, 0, 16); budget.Workers != 16 {
		t.Errorf("ComputeBudget returned %d workers, expected 16", budget.Workers)
	}
}
