package hbase

import (
	"context"
	"errors"
	"fmt"

	"github.com/tsuna/gohbase/pb"
	"google.golang.org/protobuf/proto"

	"github.com/hferry/hferry/engine/credentials"
	"github.com/hferry/hferry/engine/hbase/hbasepb"
	"github.com/hferry/hferry/engine/kerberos"
	"github.com/hferry/hferry/lua/diag"
)

// GetAuthenticationToken returns a token with which another process can log in as the user. A client that logged in
// with a token returns that one, because HBase issues tokens only to a Kerberos login. A token can be neither renewed
// nor cancelled: it expires after hbase.auth.token.max.lifetime.
func (c *Client) GetAuthenticationToken(ctx context.Context) (credentials.Token, error) {
	if c.config.token != nil {
		return *c.config.token, nil
	}
	encoded, err := retryMetaScan(ctx, c, func() ([]byte, error) { return c.callTokenProvider(ctx) })
	if remoteErr, ok := errors.AsType[*RemoteError](err); ok && remoteErr.Class == "UnknownProtocolException" {
		return credentials.Token{}, diag.Errorf("HBase can't issue tokens: the TokenProvider coprocessor is " +
			"not loaded").
			WithHint("have an administrator add org.apache.hadoop.hbase.security.token.TokenProvider to " +
				"hbase.coprocessor.region.classes on the region servers")
	}
	var response hbasepb.GetAuthenticationTokenResponse
	if err == nil {
		err = proto.Unmarshal(encoded, &response)
	}
	if err != nil {
		return credentials.Token{}, fmt.Errorf("can't get an HBase authentication token: %w", err)
	}
	token := response.GetToken()
	return credentials.Token{
		Identifier: token.GetIdentifier(), Password: token.GetPassword(),
		Kind: credentials.HBaseKind, Service: string(token.GetService()),
	}, nil
}

// callTokenProvider returns the encoded response of the coprocessor on the region of hbase:meta.
func (c *Client) callTokenProvider(ctx context.Context) ([]byte, error) {
	server, err := c.meta.get(ctx, nil, func() (string, error) { return c.registry.findMetaServer(ctx) })
	if err != nil {
		return nil, err
	}
	region := Region{Name: []byte(metaRegionName), Server: server}
	request := &pb.CoprocessorServiceRequest{Region: region.toSpecifier(), Call: &pb.CoprocessorServiceCall{
		Row: []byte{}, ServiceName: new("AuthenticationService"), MethodName: new("GetAuthenticationToken"),
		Request: []byte{},
	}}
	var response pb.CoprocessorServiceResponse
	_, err = c.callServer(ctx, region.toEndpoint(), call{method: "ExecService", request: request, response: &response})
	return response.GetValue().GetValue(), err
}

// connectWithTokens logs in with the first of config.Tokens that the cluster accepts. A token's service is its
// cluster's id, but not every registry returns that id to a client that has not logged in.
func connectWithTokens(ctx context.Context, config Config) (*Client, error) {
	var rejections []error
	for _, token := range config.Tokens {
		config.token = &token
		client, err := connectCluster(ctx, config)
		if !errors.Is(err, errTokenRejected) {
			return client, err
		}
		rejections = append(rejections, err)
	}
	return nil, errors.Join(rejections...)
}

// parseTokenUser returns the short user name in token's identifier, which is a u32 length and a TokenIdentifier.
func parseTokenUser(token *credentials.Token) string {
	var identifier hbasepb.TokenIdentifier
	_ = proto.Unmarshal(token.Identifier[min(4, len(token.Identifier)):], &identifier) // the server has validated it
	return kerberos.GetShortName(string(identifier.Username))
}
