package hdfs

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/colinmarc/hdfs/v2"

	"github.com/hferry/hferry/engine/credentials"
	"github.com/hferry/hferry/engine/hadoopconf"
	"github.com/hferry/hferry/engine/kerberos"
	"github.com/hferry/hferry/engine/testsupport/testcluster"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/lua/diag"
)

// newSecureFS returns an FS for lab whose site files also have overrides.
func newSecureFS(t *testing.T, lab *testcluster.Lab, keytab string, overrides map[string]string) *FS {
	lab.Setenv(t)
	t.Setenv("KRB5CCNAME", filepath.Join(t.TempDir(), "missing"))
	site, err := hadoopconf.Load()
	requireNoError(t, err)
	logIn := sync.OnceValues(func() (*kerberos.Login, error) {
		return kerberos.New(kerberos.Options{Keytab: keytab, Principal: "etl"})
	})
	fsys := newTestFS(t, site.With(overrides))
	fsys.environment.GetLogin = logIn
	fsys.environment.Tokens = credentials.GetEnvironmentSource()
	t.Cleanup(func() {
		fsys.Close()
		login, _ := logIn()
		login.Close()
	})
	return fsys
}

func TestInsufficientProtectionIsRejected(t *testing.T) {
	lab := testcluster.Start(t, testcluster.Options{Kerberos: true})
	for _, testCase := range []struct{ key, value, expectedError string }{
		{rpcProtectionKey, "privacy", "authentication, but the site files require hadoop.rpc.protection=privacy"},
		{rpcProtectionKey, "privacy,integrity", "require hadoop.rpc.protection=integrity"},
		{rpcProtectionKey, "privacy,authentication", ""},
		{rpcProtectionKey, "private", `invalid value "private"`},
		{transferProtectionKey, "integrity", "require dfs.data.transfer.protection=integrity"},
		{transferProtectionKey, "private", `invalid value "private"`},
		{"dfs.encrypt.data.transfer", "true", "require dfs.encrypt.data.transfer=true"},
	} {
		fsys := newSecureFS(t, lab, lab.Keytab("etl"), map[string]string{testCase.key: testCase.value})
		err := vfs.WriteFile(fsys, fmt.Sprint("hdfs:///tmp/protection-", rand.Int64()), []byte("secret"))
		if (err == nil) != (testCase.expectedError == "") ||
			err != nil && !strings.Contains(diag.Render(err), testCase.expectedError) {
			t.Errorf(
				"%s=%s: WriteFile returned %v, expected %q",
				testCase.key,
				testCase.value,
				err,
				testCase.expectedError,
			)
		}
	}
}

func TestPrivilegedDataNodePortIsRejectedUnderPrivacy(t *testing.T) {
	system := &nameService{ctx: t.Context(), site: hadoopconf.New(map[string]string{transferProtectionKey: "privacy"})}
	options := hdfs.ClientOptions{SkipSaslForPrivilegedDatanodePorts: true}
	requireNoError(t, system.configureDataNodeDial(&options))
	// Port 0 can't have a listener.
	if _, err := options.DatanodeDialFunc(t.Context(), "tcp", "127.0.0.1:0"); err == nil || !isProtectionFailure(err) {
		t.Errorf("DatanodeDialFunc returned %v, expected a protection error", err)
	}
}

// A lockedBuffer records the bytes of several connections.
type lockedBuffer struct {
	sync.Mutex
	data []byte
}

func (b *lockedBuffer) Write(data []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	b.data = append(b.data, data...)
	return len(data), nil
}

func TestRequestsAreWrappedAtTheNegotiatedLevel(t *testing.T) {
	for level, expectsClearText := range map[string]bool{"integrity": true, "privacy": false} {
		t.Run(level, func(t *testing.T) {
			settings := []string{rpcProtectionKey + "=" + level}
			lab := testcluster.Start(t, testcluster.Options{Kerberos: true, Settings: settings})
			t.Cleanup(lab.Stop)
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			requireNoError(t, err)
			defer listener.Close()
			var requests lockedBuffer
			go func() {
				for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
					if server, err := net.Dial("tcp", lab.NameNode()); err == nil {
						go func() { _, _ = io.Copy(client, server); client.Close() }()
						go func() { _, _ = io.Copy(server, io.TeeReader(client, &requests)); server.Close() }()
					}
				}
			}()
			path := fmt.Sprint("/tmp/confidential-", rand.Int64())
			fsys := newSecureFS(t, lab, lab.Keytab("etl"), nil)
			writer, err := fsys.Create("hdfs://" + listener.Addr().String() + path)
			requireNoError(t, err)
			_, err = io.WriteString(writer, "contents")
			requireNoError(t, err)
			requireNoError(t, writer.Close())
			assertContents(t, lab, path, []byte("contents"))
			pipeline := writer.(*fileWriter).placement.pipeline
			if len(pipeline) != 1 || pipeline[0].address != lab.DataNode() {
				t.Errorf("the pipeline is %v, expected %s", pipeline, lab.DataNode())
			}
			requests.Lock()
			defer requests.Unlock()
			if hasClearText := bytes.Contains(requests.data, []byte(path)); hasClearText != expectsClearText {
				t.Errorf("the path was sent in plaintext: %t, expected %t", hasClearText, expectsClearText)
			}
		})
	}
}

// Hadoop's own tool writes a token file of each format.
func TestATokenFileReplacesAKerberosLogin(t *testing.T) {
	lab := testcluster.Start(t, testcluster.Options{Kerberos: true})
	formats := map[string]credentials.Format{"java": credentials.Writable, "protobuf": credentials.Protobuf}
	for name, format := range formats {
		file := filepath.Join(t.TempDir(), "tokens")
		t.Setenv(credentials.FileVariable, "") // otherwise Hadoop's tool would log in with the previous token
		lab.Run(t, "java", "org.apache.hadoop.security.token.DtUtilShell",
			"get", "hdfs://"+lab.NameNode(), "-format", name, file)
		data, err := os.ReadFile(file)
		requireNoError(t, err)
		parsed, err := credentials.Parse(data)
		if err != nil || !bytes.Equal(parsed.Marshal(format), data) {
			t.Errorf(
				"%s: Parse returned %v, error %v; expected Marshal to reproduce Hadoop's token file",
				name,
				parsed,
				err,
			)
		}

		t.Setenv(credentials.FileVariable, file)
		fsys := newSecureFS(t, lab, "", nil)
		url := fmt.Sprint("hdfs:///user/etl/token-", rand.Int64())
		requireNoError(t, vfs.WriteFile(fsys, url, []byte(name)))
		token, err := fsys.IssueToken(url, "")
		requireNoError(t, err)
		requireNoError(t, token.Cancel())
		if contents, err := vfs.ReadFile(newSecureFS(t, lab, "", nil), url); string(contents) != name {
			t.Errorf("%s: ReadFile returned %q, error %v; expected %q", name, contents, err, name)
		}

		privacySite := map[string]string{rpcProtectionKey: "privacy"}
		otherSite := map[string]string{"fs.defaultFS": "hdfs://127.0.0.1:0"}
		for expected, fsys := range map[string]*FS{
			"unsupported under hadoop.rpc.protection=privacy": newSecureFS(t, lab, "", privacySite),
			"has no HDFS token for 127.0.0.1:0":               newSecureFS(t, lab, "", otherSite),
			"--keytab":                                        newSecureFS(t, lab, file+".missing", nil),
		} {
			if _, err := fsys.Stat(url); err == nil || !strings.Contains(diag.Render(err), expected) {
				t.Errorf("Stat(%q) returned %v, expected %q", url, err, expected)
			}
		}
	}
}
