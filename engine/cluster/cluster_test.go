package cluster

import (
	"strings"
	"testing"

	"github.com/hferry/hferry/engine/hadoopconf"
	"github.com/hferry/hferry/engine/vfs"
)

func newCluster(t *testing.T, options Options, settings map[string]string) *Cluster {
	options.Site = new(hadoopconf.New(settings))
	c := New(options)
	t.Cleanup(c.Close)
	return c
}

func TestLoginWithoutKerberos(t *testing.T) {
	if login, err := newCluster(t, Options{}, nil).Login(); login != nil || err != nil {
		t.Errorf("Login() = %v, %v, expected nil, nil", login, err)
	}
	_, err := newCluster(t, Options{Keytab: "etl.keytab"}, nil).Login()
	if err == nil || !strings.Contains(err.Error(), "--keytab") {
		t.Errorf("Login() returned %v, expected an error about --keytab", err)
	}
}

func TestHBaseRequiresAddress(t *testing.T) {
	_, err := newCluster(t, Options{}, nil).HBase(t.Context())
	if err == nil || !strings.Contains(err.Error(), "no HBase cluster") {
		t.Errorf("HBase() returned %v, expected an error about the missing address", err)
	}
}

func TestRootDirFromSite(t *testing.T) {
	for rootDir, expected := range map[string]string{
		"hdfs://other:9000/hbase/": "hdfs://other:9000/hbase",
		"hdfs:///a/../hbase":       "hdfs://namenode:8020/hbase",
		"/hbase":                   "hdfs://namenode:8020/hbase",
	} {
		c := newCluster(
			t,
			Options{},
			map[string]string{"fs.defaultFS": "hdfs://namenode:8020", "hbase.rootdir": rootDir},
		)
		if actual, err := c.RootDir(t.Context()); err != nil || actual != expected {
			t.Errorf("hbase.rootdir=%s: RootDir() = %q, %v, expected %q", rootDir, actual, err, expected)
		}
	}
}

func TestZstdFraming(t *testing.T) {
	for codec, expected := range map[string][2]bool{
		"":                      {false, false},
		"com.example.ZstdCodec": {false, false},
		"org.apache.hadoop.io.compress.ZStandardCodec":       {true, true},
		"org.apache.hadoop.hbase.io.compress.zstd.ZstdCodec": {false, true},
	} {
		bare, isKnown := newCluster(
			t,
			Options{},
			map[string]string{"hbase.io.compress.zstd.codec": codec},
		).ZstdFraming()
		if [2]bool{bare, isKnown} != expected {
			t.Errorf("codec %q: ZstdFraming() = %v, %v, expected %v", codec, bare, isKnown, expected)
		}
	}
}

func TestFilesUsesWrapper(t *testing.T) {
	c := newCluster(t, Options{WrapFiles: func(vfs.FS) vfs.FS { return vfs.Discard{} }}, nil)
	if _, ok := c.Files().(vfs.Discard); !ok {
		t.Errorf("Files() has type %T, expected vfs.Discard", c.Files())
	}
}
