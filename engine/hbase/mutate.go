package hbase

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/tsuna/gohbase/pb"
)

// A Mutation is a Put or a Delete on one row. Its cells have explicit timestamps, so it is idempotent.
type Mutation struct {
	Row       []byte
	Delete    bool   // the cells are delete markers
	Block     []byte // the cells, from AppendCell
	CellCount int
	TTL       int64 // in milliseconds, for each of the cells; 0 for none
}

// Mutate applies mutations that are sorted by row, with one call for each region, or smaller calls under throttling.
// It retries transient failures, and sets mayBeApplied as soon as any mutation was, or may have been, applied.
func (c *Client) Mutate(ctx context.Context, table TableName, mutations []Mutation, mayBeApplied *atomic.Bool) error {
	entry, _ := c.batchLimits.LoadOrStore(table, new(batchLimit))
	limit := entry.(*batchLimit)
	for len(mutations) > 0 {
		err := c.retryOnTable(ctx, table, func() error {
			region, err := c.locateRegionOnce(ctx, table, mutations[0].Row)
			if err != nil {
				return err
			}
			mutationCount, rowCount := cutBatch(mutations, region, limit.get(), c.config.RowLimiter.maxRowsPerCall())
			if err := c.config.RowLimiter.waitForRows(ctx, rowCount); err != nil {
				return err
			}
			failedMutations, err := c.mutateRegionOnce(ctx, region, mutations[:mutationCount], mayBeApplied)
			limit.update(mutationCount, err)
			if len(failedMutations) == 0 {
				mutations = mutations[mutationCount:]
			} else if len(failedMutations) < mutationCount {
				mutations = append(failedMutations, mutations[mutationCount:]...)
			}
			return err
		})
		if err != nil {
			return c.translateError(err, table, Write)
		}
	}
	return nil
}

// mutateRegionOnce returns the mutations that failed, and an error that is permanent if any of theirs is. The request
// has one region only: a server that fails one region's actions can lose its offset in the cell block.
func (c *Client) mutateRegionOnce(
	ctx context.Context,
	region Region,
	mutations []Mutation,
	mayBeApplied *atomic.Bool,
) (failedMutations []Mutation, err error) {
	request, block := newMultiRequest(region, mutations)
	var response pb.MultiResponse
	_, err = c.callServer(
		ctx,
		region.toEndpoint(),
		call{method: "Multi", request: request, response: &response, cells: block},
	)
	if err == nil && len(response.RegionActionResult) != 1 {
		err = &connectionError{server: region.Server, cause: errMalformedReply, sent: true}
	}
	if err == nil {
		err = parseActionException(region.Server, response.RegionActionResult[0].Exception)
	}
	if err != nil {
		if mayHaveApplied(err) {
			mayBeApplied.Store(true)
		}
		return mutations, err
	}

	succeeded := make([]bool, len(mutations))
	for _, result := range response.RegionActionResult[0].ResultOrException {
		failure := parseActionException(region.Server, result.Exception)
		if failure == nil && int(result.GetIndex()) < len(succeeded) {
			succeeded[result.GetIndex()] = true
		}
		// A server fails a whole batch for one error, even if it has applied a prefix of the batch.
		if failure == nil || mayHaveApplied(failure) && !isValidationError(failure) {
			mayBeApplied.Store(true)
		}
		if failure != nil && (err == nil || IsTransient(err) && !IsTransient(failure)) {
			err = failure
		}
	}
	for i, mutation := range mutations {
		if !succeeded[i] {
			failedMutations = append(failedMutations, mutation)
		}
	}
	if err == nil && len(failedMutations) > 0 {
		err = &connectionError{
			server: region.Server,
			cause:  fmt.Errorf("no result for %d of %d mutations", len(failedMutations), len(mutations)),
			sent:   true,
		}
	}
	return failedMutations, err
}

// isValidationError reports whether a server raises err before it applies the mutation.
func isValidationError(err error) bool {
	var remoteErr *RemoteError
	return errors.As(err, &remoteErr) && remoteErr.isPermanent
}

func parseActionException(server string, exception *pb.NameBytesPair) error {
	if exception == nil {
		return nil
	}
	return newRemoteError(server, exception.GetName(), string(exception.Value))
}

func newMultiRequest(region Region, mutations []Mutation) (request *pb.MultiRequest, block []byte) {
	blockSize := 0
	for _, mutation := range mutations {
		blockSize += len(mutation.Block)
	}
	block = make([]byte, 0, blockSize)
	// One slice holds the messages and the values that they point to, which saves five allocations per mutation.
	slab := make([]struct {
		action    pb.Action
		mutation  pb.MutationProto
		index     uint32
		cellCount int32
		kind      pb.MutationProto_MutationType
	}, len(mutations))
	regionAction := &pb.RegionAction{Region: region.toSpecifier(), Action: make([]*pb.Action, len(mutations))}
	for i, mutation := range mutations {
		entry := &slab[i]
		entry.index = uint32(i)
		entry.cellCount = int32(mutation.CellCount)
		entry.kind = pb.MutationProto_PUT
		if mutation.Delete {
			entry.kind = pb.MutationProto_DELETE
		}
		entry.mutation = pb.MutationProto{
			Row:                 mutation.Row,
			MutateType:          &entry.kind,
			AssociatedCellCount: &entry.cellCount,
		}
		if mutation.TTL != 0 {
			ttl := binary.BigEndian.AppendUint64(nil, uint64(mutation.TTL))
			entry.mutation.Attribute = []*pb.NameBytesPair{{Name: new("_ttl"), Value: ttl}}
		}
		entry.action = pb.Action{Index: &entry.index, Mutation: &entry.mutation}
		regionAction.Action[i] = &entry.action
		block = append(block, mutation.Block...)
	}
	return &pb.MultiRequest{RegionAction: []*pb.RegionAction{regionAction}}, block
}
