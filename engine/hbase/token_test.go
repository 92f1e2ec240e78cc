package hbase

import (
	"context"
	"encoding/base64"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/hferry/hferry/engine/credentials"
	"github.com/hferry/hferry/engine/hadoopconf"
	"github.com/hferry/hferry/engine/testsupport/testcluster"
	"github.com/hferry/hferry/lua/diag"
)

// testTokenSelection is a subtest of TestKerberos, whose cluster has issued token.
func testTokenSelection(t *testing.T, testCluster *testcluster.Lab, site hadoopconf.Config, token credentials.Token) {
	foreignToken := token
	foreignToken.Password = []byte("the password of another cluster")
	foreignToken.Service = "another-cluster"
	_, err := Connect(t.Context(), Config{Site: site, Tokens: []credentials.Token{foreignToken}})
	requireError(t, err, errTokenRejected, "HBASE_AUTH_TOKEN for another-cluster", "get a new token")
	message := diag.Render(err)
	if strings.Contains(message, "password of") ||
		strings.Contains(message, base64.StdEncoding.EncodeToString(foreignToken.Password)) {
		t.Errorf("error message %q contains the token password", message)
	}

	master, _, _ := strings.Cut(testCluster.Run(t, "servers"), ",")
	for _, bootstrapServers := range []string{"", master} {
		client := connectClient(t, testCluster, Config{
			Site:   site.With(map[string]string{bootstrapServersKey: bootstrapServers}),
			Tokens: []credentials.Token{foreignToken, token},
		})
		actual, err := client.GetAuthenticationToken(t.Context())
		if err != nil || actual.Service != client.ID() || client.User() != "etl" {
			t.Errorf("user %q has the token %v, error %v; expected etl and %s", client.User(), actual, err, client.ID())
		}
	}
}

func TestTokenLoginRejectsWeakerProtection(t *testing.T) {
	dialServer := func(context.Context, string, string) (net.Conn, error) {
		clientEnd, serverEnd := net.Pipe()
		challenge := prefixLength([]byte(`nonce="n",algorithm=md5-sess,qop="auth,auth-int"`))
		go io.Copy(io.Discard, serverEnd)                         //nolint:errcheck
		go serverEnd.Write(append(make([]byte, 4), challenge...)) //nolint:errcheck
		return clientEnd, nil
	}
	site := hadoopconf.New(map[string]string{bootstrapServersKey: "localhost", "hbase.rpc.protection": "privacy"})
	_, err := Connect(t.Context(), Config{Site: site, Dial: dialServer, Tokens: make([]credentials.Token, 1)})
	requireError(t, err, nil, "less protection than hbase.rpc.protection=privacy", "cluster's own hbase-site.xml")
}

func TestMissingTokenProviderIsReported(t *testing.T) {
	client := connectClient(t, testcluster.Start(t, testcluster.Options{}), Config{})
	_, err := client.GetAuthenticationToken(t.Context())
	requireError(t, err, nil, "TokenProvider coprocessor is not loaded", "hbase.coprocessor.region.classes")
}
