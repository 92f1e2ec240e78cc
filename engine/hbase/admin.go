package hbase

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"time"

	"github.com/tsuna/gohbase/pb"
	"google.golang.org/protobuf/proto"

	"github.com/hferry/hferry/engine/hbase/hbasepb"
	"github.com/hferry/hferry/lua/diag"
)

const procedureTimeout = 20 * time.Minute

// CreateTable creates table, and its namespace if necessary, with a region starting at each of splitKeys, which must be
// sorted and distinct. It returns when the table is available, or with ErrTableExists.
func (c *Client) CreateTable(ctx context.Context, table Table, splitKeys [][]byte) error {
	createTable := func() error {
		return c.runProcedure(ctx, "CreateTable", &hbasepb.CreateTableRequest{
			TableSchema: table.toSchema(), SplitKeys: splitKeys, NonceGroup: newNonce(), Nonce: newNonce(),
		})
	}
	err := createTable()
	var remoteErr *RemoteError
	if errors.As(err, &remoteErr) && remoteErr.Class == "NamespaceNotFoundException" {
		if err := c.CreateNamespace(ctx, table.Name.Namespace); err != nil {
			return err
		}
		err = createTable()
	}
	switch {
	case errors.Is(err, ErrDenied):
		return classifyError(ErrDenied, diag.Errorf("user %q may not create table %q", c.User(), table.Name).
			WithHint("have an administrator create it, or run this in the HBase shell: grant %s, 'RWC', '@%s'",
				quoteRubyString(c.User()), table.Name.toProto().Namespace))
	case errors.Is(err, ErrTableExists):
		return newClassifiedError(ErrTableExists, "table %q already exists", table.Name)
	case err != nil:
		return fmt.Errorf("creating table %q: %w", table.Name, err)
	}
	c.regions.getEntry(table.Name).invalidate()
	return nil
}

// CreateNamespace creates the namespace name unless it exists.
func (c *Client) CreateNamespace(ctx context.Context, name string) error {
	err := c.runProcedure(ctx, "CreateNamespace", &hbasepb.CreateNamespaceRequest{
		NamespaceDescriptor: &pb.NamespaceDescriptor{Name: []byte(name)}, NonceGroup: newNonce(), Nonce: newNonce(),
	})
	var remoteErr *RemoteError
	switch {
	case err == nil, errors.As(err, &remoteErr) && remoteErr.Class == "NamespaceExistException":
		return nil
	case errors.Is(err, ErrDenied):
		return classifyError(
			ErrDenied,
			diag.Errorf("namespace %q does not exist, and user %q may not create it", name, c.User()).
				WithHint("have an administrator run this in the HBase shell: create_namespace %s",
					quoteRubyString(name)),
		)
	}
	return fmt.Errorf("creating namespace %q: %w", name, err)
}

// newNonce returns a random nonzero id, by which the master deduplicates a retried request.
func newNonce() *uint64 { return new(rand.Uint64()>>1 | 1) }

// runProcedure calls a method that starts a procedure, and waits for the procedure to finish.
func (c *Client) runProcedure(ctx context.Context, method string, request proto.Message) error {
	var procedureResponse hbasepb.ProcedureResponse
	if err := c.callMaster(ctx, method, request, &procedureResponse); err != nil {
		return err
	}
	if procedureResponse.ProcId == nil {
		return nil // older masters respond only after completion
	}
	return pollUntilDone(ctx, procedureTimeout, method, func() (bool, error) {
		var result pb.GetProcedureResultResponse
		request := &pb.GetProcedureResultRequest{ProcId: procedureResponse.ProcId}
		if err := c.callMaster(ctx, "getProcedureResult", request, &result); err != nil {
			return false, err
		}
		if failure := result.Exception.GetGenericException(); failure != nil {
			return false, newRemoteError("the master", failure.GetClassName(), failure.GetMessage())
		}
		if result.GetState() == pb.GetProcedureResultResponse_NOT_FOUND {
			return false, diag.Errorf("procedure %d was not found on the master", procedureResponse.GetProcId()).
				WithHint("check the master's log, then run the command again")
		}
		return result.GetState() == pb.GetProcedureResultResponse_FINISHED, nil
	})
}

// ErrSnapshotExists indicates that a snapshot name is in use.
var ErrSnapshotExists = errors.New("the snapshot exists")

func newSnapshotDescription(table TableName, name string) *pb.SnapshotDescription {
	return &pb.SnapshotDescription{Name: &name, Table: new(table.String()), Type: pb.SnapshotDescription_FLUSH.Enum()}
}

// CheckSnapshotName returns an error if name is invalid, and ErrSnapshotExists if it is in use.
func (c *Client) CheckSnapshotName(ctx context.Context, table TableName, name string) error {
	if !namePattern.MatchString(name) {
		return diag.Errorf("invalid snapshot name %q", name).
			WithHint("use letters, digits and _, and after the first of them - and . too")
	}
	request := &pb.IsSnapshotDoneRequest{Snapshot: newSnapshotDescription(table, name)}
	err := c.callMaster(ctx, "IsSnapshotDone", request, &pb.IsSnapshotDoneResponse{})
	var remoteErr *RemoteError
	switch {
	case err == nil:
		return newSnapshotExistsError(name)
	case errors.As(err, &remoteErr) &&
		(remoteErr.Class == "UnknownSnapshotException" || remoteErr.Class == "HBaseSnapshotException"):
		return nil // the snapshot does not exist, or its creation failed
	}
	return err
}

func newSnapshotExistsError(name string) error {
	return classifyError(ErrSnapshotExists, diag.Errorf("there is already a snapshot named %s", name).
		WithHint("choose another name, or in the HBase shell, run: delete_snapshot %s", quoteRubyString(name)))
}

// CreateSnapshot flushes table, takes a snapshot, and waits for completion. inDoubt means that the caller may have sent
// the request before, so that an existing snapshot with this name counts as success.
func (c *Client) CreateSnapshot(ctx context.Context, table TableName, name string, inDoubt bool) error {
	description := newSnapshotDescription(table, name)
	err := c.retryCall(ctx, func() error {
		request := &pb.SnapshotRequest{Snapshot: description}
		err := c.callMasterOnce(ctx, call{method: "Snapshot", request: request, response: &pb.SnapshotResponse{}})
		if inDoubt && err != nil && snapshotStartedPattern.MatchString(err.Error()) {
			return nil // an attempt whose reply was lost started the snapshot
		}
		inDoubt = inDoubt || errors.Is(err, ErrInDoubt)
		return err
	})
	var remoteErr *RemoteError
	if errors.As(err, &remoteErr) && remoteErr.Class == "SnapshotExistsException" {
		return newSnapshotExistsError(name)
	}
	if err == nil {
		err = pollUntilDone(ctx, procedureTimeout, fmt.Sprintf("snapshot %q", name), func() (bool, error) {
			var response pb.IsSnapshotDoneResponse
			err := c.callMaster(ctx, "IsSnapshotDone", &pb.IsSnapshotDoneRequest{Snapshot: description}, &response)
			return response.GetDone(), err
		})
	}
	return c.translateError(err, table, Admin)
}

var snapshotStartedPattern = regexp.MustCompile(`SnapshotExistsException|already running another snapshot`)
