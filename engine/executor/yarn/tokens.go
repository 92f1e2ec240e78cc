package yarn

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"fmt"
	"sync"
	"time"

	"github.com/hferry/hferry/engine/cluster"
	"github.com/hferry/hferry/engine/credentials"
	"github.com/hferry/hferry/engine/internal/retry"
	"github.com/hferry/hferry/engine/progress"
	"github.com/hferry/hferry/engine/vfs"
)

// mapred adds a token for the work directory's file system to the job, which the ResourceManager renews and cancels.
// Tasks request every other token from the driver, because a script may first name a cluster inside map, and the
// ResourceManager rejects a job with a token for a name service that is absent from its configuration.
const (
	hdfsTokenRequest  = "hdfs-token"  // the name is the URL of a file system
	hbaseTokenRequest = "hbase-token" // the name is a ZooKeeper address, or empty for the site's cluster
)

const (
	tokenKeySize       = 32
	minRenewalInterval = time.Second
	renewalRetryDelay  = time.Minute
)

func newTokenCipher(key []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// A tokenIssuer answers token requests in the driver. It renews its HDFS tokens until close cancels them.
type tokenIssuer struct {
	ctx      context.Context
	stop     context.CancelFunc
	cluster  *cluster.Cluster
	observer progress.Observer
	key      []byte

	tokens     map[Request]credentials.Token
	hdfsTokens []*vfs.Token
	renewals   sync.WaitGroup
}

func newTokenIssuer(ctx context.Context, c *cluster.Cluster, observer progress.Observer) *tokenIssuer {
	issuer := &tokenIssuer{
		cluster: c, observer: observer, key: make([]byte, tokenKeySize), tokens: map[Request]credentials.Token{},
	}
	issuer.ctx, issuer.stop = context.WithCancel(ctx)
	rand.Read(issuer.key)
	return issuer
}

// answerRequest returns the token for request, encrypted, so that the work directory never holds a usable token.
func (i *tokenIssuer) answerRequest(request Request) ([]byte, error) {
	token, err := i.getToken(request)
	if err != nil {
		return nil, err
	}
	aead, err := newTokenCipher(i.key)
	if err != nil {
		return nil, err
	}
	return aead.Seal(nil, nil, Encode(token), Encode(request)), nil
}

// getToken issues one token for each distinct request.
func (i *tokenIssuer) getToken(request Request) (token credentials.Token, err error) {
	token, found := i.tokens[request]
	if found {
		return token, nil
	}
	if request.Kind == hdfsTokenRequest {
		token, err = i.issueHDFSToken(request.Name)
	} else {
		token, err = i.issueHBaseToken(request.Name)
	}
	if err == nil {
		i.tokens[request] = token
	}
	return token, err
}

func (i *tokenIssuer) issueHBaseToken(zookeeper string) (credentials.Token, error) {
	client, err := i.cluster.HBaseAt(i.ctx, zookeeper)
	if err != nil {
		return credentials.Token{}, err
	}
	return client.GetAuthenticationToken(i.ctx)
}

func (i *tokenIssuer) issueHDFSToken(url string) (credentials.Token, error) {
	token, err := i.cluster.IssueToken(url, "")
	if err != nil {
		return credentials.Token{}, err
	}
	if token == nil {
		return credentials.Token{}, fmt.Errorf("%s issues no delegation tokens", url)
	}
	i.trackHDFSToken(token)
	return credentials.Token{
		Identifier: token.Identifier, Password: token.Password, Kind: token.Kind, Service: token.Service,
	}, nil
}

// trackHDFSToken starts renewing token, and registers it for close.
func (i *tokenIssuer) trackHDFSToken(token *vfs.Token) {
	i.hdfsTokens = append(i.hdfsTokens, token)
	if token.Renew != nil {
		i.renewals.Go(func() { i.renewToken(token) })
	}
}

// renewToken renews token whenever half of its remaining lifetime has passed, until i.ctx is done.
func (i *tokenIssuer) renewToken(token *vfs.Token) {
	for hasWarned := false; ; {
		expiryTime, err := token.Renew()
		delay := max(time.Until(expiryTime)/2, minRenewalInterval)
		if err != nil && i.ctx.Err() == nil {
			delay = renewalRetryDelay
			if !hasWarned {
				i.observer.Log(fmt.Sprintf("warning: can't renew the tasks' %v: %v", token, err))
			}
			hasWarned = true
		}
		if retry.Sleep(i.ctx, delay) != nil {
			return
		}
	}
}

// close stops the renewals and cancels the HDFS tokens. It does nothing if i is nil.
func (i *tokenIssuer) close() {
	if i == nil {
		return
	}
	i.stop()
	i.renewals.Wait()
	for _, token := range i.hdfsTokens {
		_ = token.Cancel() // after a failure the token still expires, because nothing renews it
	}
}

// A taskTokenSource is the credentials.Source of a task.
type taskTokenSource struct {
	ctx  context.Context
	task *Task
	key  []byte
}

// GetHDFSToken prefers the container's token file, which is the only source for the work directory's file system.
func (s *taskTokenSource) GetHDFSToken(url, service string) (credentials.Token, error) {
	token, err := getContainerTokenFile().GetHDFSToken(url, service)
	if err != nil && s.task.canReachDriver.Load() {
		return s.fetchToken(Request{hdfsTokenRequest, url})
	}
	return token, err
}

func (s *taskTokenSource) ListHBaseTokens(zookeeper string) ([]credentials.Token, error) {
	token, err := s.fetchToken(Request{hbaseTokenRequest, zookeeper})
	return []credentials.Token{token}, err
}

func (s *taskTokenSource) fetchToken(request Request) (credentials.Token, error) {
	encrypted, err := s.task.FetchValue(s.ctx, request)
	if err != nil {
		return credentials.Token{}, err
	}
	aead, err := newTokenCipher(s.key)
	if err != nil {
		return credentials.Token{}, err
	}
	encoded, err := aead.Open(nil, nil, encrypted, Encode(request))
	if err != nil {
		return credentials.Token{}, fmt.Errorf("can't decrypt the response to the %s request: %w", request.Kind, err)
	}
	return Decode[credentials.Token](encoded)
}
