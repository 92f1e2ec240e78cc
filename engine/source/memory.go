package source

import "context"

// An EstimatedBatch is a Batch whose rows may need far more memory than BatchBytes.
type EstimatedBatch interface {
	Batch
	// EstimateMemory returns the approximate number of bytes needed to store, parse and map the rows.
	EstimateMemory() int
}

type memoryGateKey struct{}

// WithMemoryGate returns a context in which AwaitMemory calls gate.
func WithMemoryGate(ctx context.Context, gate func(byteCount int) error) context.Context {
	return context.WithValue(ctx, memoryGateKey{}, gate)
}

// AwaitMemory blocks until the Source that reads with ctx may allocate byteCount bytes for a row.
func AwaitMemory(ctx context.Context, byteCount int) error {
	if gate, ok := ctx.Value(memoryGateKey{}).(func(int) error); ok {
		return gate(byteCount)
	}
	return nil
}
