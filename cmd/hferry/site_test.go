package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/hferry/hferry/engine/testsupport/testcluster"
)

// TestRangerScripts runs on a cluster with an external authorizer, quotas and one-way TLS 1.3.
func TestRangerScripts(t *testing.T) {
	testCluster := testcluster.Start(t, testcluster.Options{TLS: true, Quotas: true, Ranger: true, Settings: []string{
		"hbase.server.netty.tls.client.auth.mode=NONE", "hbase.rpc.tls.enabledProtocols=TLSv1.3"}})
	t.Cleanup(testCluster.Stop)
	runOnCluster(t, testCluster, "testdata/ranger")
}

// newSiteCommand implements `site KEY=VALUE...`, which switches a script to a fresh copy of the lab's site files with
// these settings. An empty VALUE unsets KEY, and "<stdout" stands for the previous command's output.
func newSiteCommand(testCluster *testcluster.Lab) scriptCommand {
	return func(ts *testscript.TestScript, _ bool, args []string) {
		dir := ts.MkAbs("site")
		ts.Check(os.RemoveAll(dir))
		ts.Check(os.CopyFS(dir, os.DirFS(testCluster.ConfDir())))
		path := filepath.Join(dir, "hbase-site.xml")
		edited := ts.ReadFile(path)
		for _, setting := range args {
			key, value, _ := strings.Cut(setting, "=")
			if value == "<stdout" {
				value = ts.ReadFile("stdout")
			}
			edited = strings.ReplaceAll(edited, "<name>"+key+"<", "<name>replaced."+key+"<")
			property := fmt.Sprintf("<property><name>%s</name><value>%s</value></property>\n", key, value)
			edited = strings.Replace(edited, "</configuration>", property+"</configuration>", 1)
		}
		ts.Check(os.WriteFile(path, []byte(edited), 0o600))
		ts.Setenv("HBASE_CONF_DIR", dir)
	}
}
