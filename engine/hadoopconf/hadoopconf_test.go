package hadoopconf

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hferry/hferry/lua/diag"
)

func createDirectory(t *testing.T, contents map[string]string) string {
	dir := t.TempDir()
	for name, text := range contents {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

const coreSite = "\ufeff" + `<?xml version="1.0"?>
<?xml-stylesheet type="text/xsl" href="configuration.xsl"?>
<configuration xmlns:xi="http://www.w3.org/2001/XInclude">
  <property><name>fixed</name><value>core</value><final>true</final></property>
  <property><name> open </name><value>core</value><description>A <b>note</b></description></property>
  <property name="host" value="nn1"/>
  <xi:include href="more.xml"/>
  <xi:include href="absent.xml"><xi:fallback>
    <property><name>fallback</name><value>used</value></property>
  </xi:fallback></xi:include>
  <!-- <property><name>host</name><value>old</value></property> -->
</configuration>`

const hbaseSite = `<?xml version="1.0" encoding="ISO-8859-1"?>
<configuration>
  <property><name>fixed</name><value>hbase</value></property>
  <property><name>open</name><value>caf` + "\xe9" + `</value></property>
  <property><name>host</name><value></value></property>
  <property><name>root</name><value>
    hdfs://${host}:${port.${host}}/${env.SITE_SET}/${env.SITE_EMPTY:-a}/${env.SITE_EMPTY-b}/${env.SITE_UNSET-c}
  </value></property>
  <property><name>unbound</name><value>${nothing}/x</value></property>
  <property><name>loop</name><value>${loop}</value></property>
  <property><name>list</name><value>a, b,,
     c</value></property>
</configuration>`

func TestLoadFollowsHadoopSemantics(t *testing.T) {
	t.Setenv("SITE_SET", "set")
	t.Setenv("SITE_EMPTY", "")
	const includedSite = `<property><name>port.nn1</name><value>8020</value></property>`
	hadoopSites := map[string]string{"core-site.xml": coreSite, "more.xml": includedSite}
	t.Setenv("HADOOP_CONF_DIR", createDirectory(t, hadoopSites))
	t.Setenv("HBASE_CONF_DIR", createDirectory(t, map[string]string{"hbase-site.xml": hbaseSite}))
	conf, err := Load()
	if err != nil {
		t.Fatal(err)
	}
	for key, expected := range map[string]string{
		"fixed": "core", "open": "café", "fallback": "used", "root": "hdfs://nn1:8020/set/a//c",
		"unbound": "${nothing}/x", "loop": "${loop}", "absent": "",
	} {
		if actual := conf.Get(key); actual != expected {
			t.Errorf("Get(%q) = %q, expected %q", key, actual, expected)
		}
	}
	if actual := strings.Join(conf.GetList("list"), "|"); actual != "a|b|c" {
		t.Errorf("GetList(\"list\") joined with | is %q, expected a|b|c", actual)
	}
}

func TestInvalidConfigurationErrors(t *testing.T) {
	writeSite := func(text string) string { return createDirectory(t, map[string]string{"hbase-site.xml": text}) }
	for _, testCase := range []struct{ dir, expected string }{
		{"/no/such/directory", "HBASE_CONF_DIR=/no/such/directory: no such directory"},
		{t.TempDir(), "the directory has no hbase-site.xml"},
		{writeSite("") + "/hbase-site.xml", "it is a file"},
		{writeSite(""), "invalid XML"},
		{writeSite("<configuration>\n<property>\n</configuration>"), "hbase-site.xml:3: invalid XML"},
		{writeSite(`<configuration><include href="absent.xml"/></configuration>`), `cannot include "absent.xml"`},
		{writeSite(`<configuration><include href="hbase-site.xml"/></configuration>`), "cyclic include"},
	} {
		_, err := LoadDirs("", testCase.dir)
		if !strings.Contains(diag.Render(err), testCase.expected) || len(diag.ListHints(err)) == 0 {
			t.Errorf("LoadDirs(%q) returned error %v, expected %q and a hint", testCase.dir, err, testCase.expected)
		}
	}
	if conf, err := LoadDirs("", ""); err != nil || len(conf.Keys()) > 0 {
		t.Errorf("LoadDirs with no directories returned %v, error %v; expected an empty Config", conf, err)
	}
}

func FuzzSite(f *testing.F) {
	f.Add([]byte(coreSite), []byte(hbaseSite))
	f.Fuzz(func(t *testing.T, main, included []byte) {
		siteParser := newParser()
		siteParser.readFile = func(path string) ([]byte, error) {
			if path != "more.xml" {
				return nil, fs.ErrNotExist
			}
			return included, nil
		}
		if siteParser.parseDocument("core-site.xml", main) != nil {
			return
		}
		conf := Config{siteParser.values}
		for _, key := range conf.Keys() {
			if value := conf.Get(key); len(value) > maxValueLength+2*(len(main)+len(included))+4096 {
				t.Errorf("Get(%q) returned %d bytes, expected at most maxValueLength=%d plus the input size",
					key, len(value), maxValueLength)
			}
		}
	})
}
