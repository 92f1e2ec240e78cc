package hdfs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/hferry/hferry/engine/hadoopconf"
	"github.com/hferry/hferry/engine/kerberos"
	"github.com/hferry/hferry/engine/testsupport/testcluster"
	"github.com/hferry/hferry/engine/testsupport/vfstest"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/engine/vfs/localfs"
	"github.com/hferry/hferry/lua/diag"
)

func newTestFS(t testing.TB, site hadoopconf.Config) *FS {
	fsys := New(vfs.Environment{
		Context:          t.Context(),
		GetSite:          func() (hadoopconf.Config, error) { return site, nil },
		GetLogin:         func() (*kerberos.Login, error) { return nil, nil },
		GetTempDirectory: os.TempDir,
		Files:            localfs.FS{},
	})
	t.Cleanup(fsys.Close)
	return fsys
}

// startCluster returns an FS and a new directory. The first NameNode of the name service "pair" is down.
func startCluster(t testing.TB) (*testcluster.Lab, *FS, string) {
	testCluster := testcluster.Start(t, testcluster.Options{})
	fsys := newTestFS(t, hadoopconf.New(map[string]string{
		"fs.defaultFS": "hdfs://pair", "dfs.ha.namenodes.pair": "a, b",
		"dfs.namenode.rpc-address.pair.a": findClosedPort(t), "dfs.namenode.rpc-address.pair.b": testCluster.NameNode(),
	}))
	dir := fmt.Sprintf("hdfs:///tmp/files %%20 #%d", rand.Int64())
	requireNoError(t, fsys.Mkdir(dir, 0o700))
	return testCluster, fsys, dir
}

func findClosedPort(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	requireNoError(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func generateBytes(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func TestConformance(t *testing.T) {
	_, fsys, dir := startCluster(t)
	vfstest.TestConformance(t, fsys, dir)
}

// A server that accepts connections and never responds would otherwise block the call for 2*dialTimeout.
func TestCancellationEndsABlockedCall(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	requireNoError(t, err)
	defer listener.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	fsys := newTestFS(t, hadoopconf.Config{})
	fsys.environment.Context = ctx
	if _, err := fsys.Stat("hdfs://" + listener.Addr().String() + "/a"); !errors.Is(err, context.Canceled) {
		t.Errorf("Stat returned %v, expected %v", err, context.Canceled)
	}
}

func TestCleanupSucceedsAfterCancellation(t *testing.T) {
	cluster, _, dir := startCluster(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	fsys := newTestFS(t, hadoopconf.New(map[string]string{"fs.defaultFS": "hdfs://" + cluster.NameNode()}))
	fsys.environment.Context = ctx
	requireNoError(t, vfs.WriteFile(fsys, vfs.Join(dir, "report"), []byte("interrupted")))
	requireNoError(t, fsys.RemoveAll(dir))
}

func TestMultiBlockFile(t *testing.T) {
	testCluster, fsys, dir := startCluster(t)
	data := generateBytes(3<<20 + 5)
	localPath := t.TempDir() + "/data"
	remotePath := fmt.Sprintf("/tmp/blocks-%d", rand.Int64())
	requireNoError(t, vfs.WriteFile(fsys, localPath, data))
	testCluster.Run(t, "java", "org.apache.hadoop.fs.FsShell", "-Ddfs.blocksize=1048576", "-put", localPath, remotePath)
	requireNoError(t, fsys.Rename("hdfs://"+remotePath, vfs.Join(dir, "data")))
	if actual, err := vfs.ReadFile(fsys, vfs.Join(dir, "data")); err != nil || !bytes.Equal(actual, data) {
		t.Errorf("ReadFile returned %d bytes, error %v; expected the %d bytes written", len(actual), err, len(data))
	}
}

func TestErasureCodingIsUnsupported(t *testing.T) {
	testCluster, fsys, _ := startCluster(t)
	dir := fmt.Sprintf("/tmp/coded-%d", rand.Int64())
	requireNoError(t, fsys.Mkdir("hdfs://"+dir, 0o755))
	testCluster.Run(
		t,
		"java",
		"org.apache.hadoop.hdfs.tools.ECAdmin",
		"-setPolicy",
		"-path",
		dir,
		"-policy",
		"RS-6-3-1024k",
	)
	testCluster.Run(t, "fs", "-touchz", dir+"/file")
	requireNoError(t, fsys.Mkdir("hdfs://"+dir+"/below", 0o755))
	_, readErr := fsys.Open("hdfs://" + dir + "/file")
	for _, err := range []error{readErr, vfs.WriteFile(fsys, "hdfs://"+dir+"/below/new", nil)} {
		if err == nil || !strings.Contains(diag.Render(err), "erasure-coded files are not supported\n  fix: ") {
			t.Errorf("Open or WriteFile returned %v, expected an unsupported erasure coding error with a hint", err)
		}
	}
	if remaining, err := fsys.List("hdfs://" + dir + "/below"); err != nil || len(remaining) > 0 {
		t.Errorf("List after the failed write returned %v, error %v; expected no entries", remaining, err)
	}
}

func TestInvalidURLs(t *testing.T) {
	closedAddress := findClosedPort(t)
	for _, testCase := range []struct{ defaultFS, path, expected string }{
		{"", "viewfs://cluster/a", `mount table "cluster" is empty`},
		{"viewfs://cluster", "hdfs:///a", `mount table "cluster" is empty`},
		{"s3a://bucket", "hdfs:///a", "fs.defaultFS: s3a:// is not supported"},
		{"", "hdfs:///a", "no default HDFS"},
		{"", "hdfs://" + closedAddress + "/a", "cannot reach HDFS at " + closedAddress},
		{closedAddress, "hdfs:/a", "cannot reach HDFS at " + closedAddress},
	} {
		_, err := newTestFS(
			t,
			hadoopconf.New(map[string]string{"fs.defaultFS": testCase.defaultFS}),
		).Stat(testCase.path)
		if err == nil || !strings.Contains(diag.Render(err), testCase.expected) ||
			!strings.Contains(diag.Render(err), testCase.path) ||
			errors.Is(err, fs.ErrNotExist) {
			t.Errorf("Stat(%q) returned %v, expected %q", testCase.path, err, testCase.expected)
		}
	}
}

func TestALostNameNodeConnectionIsReplaced(t *testing.T) {
	testCluster, _, dir := startCluster(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	requireNoError(t, err)
	defer listener.Close()
	conns := make(chan net.Conn, 100)
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if server, err := net.Dial("tcp", testCluster.NameNode()); err == nil {
				conns <- client
				go func() { _, _ = io.Copy(client, server) }()
				go func() { _, _ = io.Copy(server, client); server.Close() }()
			}
		}
	}()
	fsys := newTestFS(t, hadoopconf.New(map[string]string{"fs.defaultFS": "hdfs://" + listener.Addr().String()}))
	for _, name := range []string{"a", "b", "c"} {
		requireNoError(t, vfs.WriteFile(fsys, vfs.Join(dir, name), []byte(name)))
		(<-conns).Close()
	}
	if infos, err := fsys.List(dir); len(infos) != 3 {
		t.Errorf("List returned %v, error %v; expected 3 entries", infos, err)
	}
}

func BenchmarkHDFS(b *testing.B) {
	_, fsys, dir := startCluster(b)
	defer func() { requireNoError(b, fsys.RemoveAll(dir)) }()
	data := generateBytes(160 << 20)
	fileCount := 0
	b.Run("write", func(b *testing.B) {
		b.SetBytes(int64(len(data)))
		for b.Loop() {
			fileCount++
			requireNoError(b, vfs.WriteFile(fsys, vfs.Join(dir, fmt.Sprint(fileCount)), data))
		}
	})
	b.Run("read", func(b *testing.B) {
		b.SetBytes(int64(len(data)))
		for b.Loop() {
			file, err := fsys.Open(vfs.Join(dir, "1"))
			requireNoError(b, err)
			for offset := 0; offset+65569 < len(data); offset += 65569 { // as a reader of HFile blocks does
				_, err := file.ReadAt(data[offset:offset+65569], int64(offset))
				requireNoError(b, err)
			}
			file.Close()
		}
	})
}
