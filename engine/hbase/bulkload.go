package hbase

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tsuna/gohbase/pb"

	"github.com/hferry/hferry/engine/hbase/hbasepb"
)

// Each bulk-load method makes one attempt, on the region's server. After an error that matches ErrInDoubt, the call may
// have been applied or may still be. After any other error it had no effect, and if IsTransient accepts the error, the
// caller should reload the region locations.

// bulkLoadTimeout allows for a flush of the region, and for copying from another file system.
const bulkLoadTimeout = 10 * time.Minute

// A BulkLoad is a request to load HFiles into one region.
type BulkLoad struct {
	Files   []FamilyFile
	Token   string           // from PrepareBulkLoad; empty on HBase 1
	FSToken *DelegationToken // needed under Kerberos
	Copy    bool             // copy the files instead of moving them; requires Token
}

// A FamilyFile is an HFile, by a path that the region server can open.
type FamilyFile struct {
	Family, Path string
}

// A DelegationToken lets a region server use HDFS as the user.
type DelegationToken struct {
	Identifier, Password []byte
	Kind, Service        string
}

// Format implements fmt.Formatter and omits Password.
func (t DelegationToken) Format(f fmt.State, _ rune) {
	fmt.Fprintf(f, "%s for %s", t.Kind, t.Service)
}

// PrepareBulkLoad returns a token that is valid for all regions of table: the URI of a new staging directory. HBase 1
// returns ErrUnsupported.
func (c *Client) PrepareBulkLoad(ctx context.Context, table TableName, region Region) (token string, err error) {
	var response hbasepb.PrepareBulkLoadResponse
	request := &hbasepb.PrepareBulkLoadRequest{TableName: table.toProto(), Region: region.toSpecifier()}
	prepareCall := call{method: "PrepareBulkLoad", request: request, response: &response}
	if err := c.callRegionOnce(ctx, table, region, prepareCall); err != nil {
		return "", err
	}
	return response.GetBulkToken(), nil
}

// BulkLoad loads files into region. If loaded is false the server gives no cause, and some files may have been moved or
// loaded.
func (c *Client) BulkLoad(ctx context.Context, table TableName, region Region, load BulkLoad) (loaded bool, err error) {
	request := &hbasepb.BulkLoadHFileRequest{
		Region:       region.toSpecifier(),
		AssignSeqNum: new(true),
		CopyFile:     &load.Copy,
	}
	for _, file := range load.Files {
		path := &pb.BulkLoadHFileRequest_FamilyPath{Family: []byte(file.Family), Path: &file.Path}
		request.FamilyPath = append(request.FamilyPath, path)
	}
	if fsToken := load.FSToken; fsToken != nil {
		request.FsToken = &hbasepb.DelegationToken{
			Identifier: fsToken.Identifier, Password: fsToken.Password, Kind: &fsToken.Kind, Service: &fsToken.Service,
		}
	}
	if load.Token != "" {
		request.BulkToken = &load.Token
	}
	var response pb.BulkLoadHFileResponse
	loadCall := call{method: "BulkLoadHFile", request: request, response: &response, timeout: bulkLoadTimeout}
	err = c.callRegionOnce(ctx, table, region, loadCall)
	return err == nil && response.GetLoaded(), err
}

// CleanupBulkLoad deletes the token's directory, with any files that a failed load left in it.
// The region may be any of the table's that is online.
func (c *Client) CleanupBulkLoad(ctx context.Context, table TableName, region Region, token string) error {
	request := &hbasepb.CleanupBulkLoadRequest{BulkToken: &token, Region: region.toSpecifier()}
	return c.callRegionOnce(
		ctx,
		table,
		region,
		call{method: "CleanupBulkLoad", request: request, response: &pb.EmptyMsg{}},
	)
}

func (c *Client) callRegionOnce(ctx context.Context, table TableName, region Region, call call) error {
	_, err := c.callServer(ctx, region.toEndpoint(), call)
	if mayHaveApplied(err) && !errors.Is(err, ErrInDoubt) {
		return fmt.Errorf("%w (%w)", err, ErrInDoubt)
	}
	return c.translateError(err, table, Create)
}

// mayHaveApplied reports whether a call that failed with err may have had an effect.
func mayHaveApplied(err error) bool {
	if remoteErr, ok := errors.AsType[*RemoteError](err); ok {
		return !slices.Contains(rejectedExceptions, remoteErr.Class) && remoteErr.Class != "SpaceLimitingException" &&
			!errors.Is(err, ErrDenied) && !errors.Is(err, ErrUnsupported)
	}
	return errors.Is(err, ErrInDoubt)
}
