package main

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	krbcredentials "github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/keytab"

	"github.com/hferry/hferry/engine/credentials"
)

// enrichScript first names a second table, and the lookup in the parameter suffixes, inside map.
const enrichScript = `
local lookup = require "lookup"
function map(row)
  put(row.key, "a:city", get("cities", row["a:code"])["a:name"] .. lookup.lines(param("suffixes"))[1])
end`

// A kerberosFixture has the table people as input, and the table cities for get.
type kerberosFixture struct{ *yarnFixture }

func TestYARNUnderKerberos(t *testing.T) {
	f := kerberosFixture{newYARNFixture(t, true)}
	defer f.lab.Stop()
	for _, table := range []string{"people", "cities", "by_ticket", "by_token", "by_keytab"} {
		f.lab.Run(t, "create", table, "a", "--splits=m")
		f.lab.Run(t, "grant", "etl", "RWC", table)
	}
	f.lab.RunWithStdin(t, "ann\ta:code\t1\tc0\nzoe\ta:code\t1\tc1\n", "put", "people")
	f.lab.RunWithStdin(t, "c0\ta:name\t1\tOslo\nc1\ta:name\t1\tLima\n", "put", "cities")
	f.writeFile("enrich.lua", enrichScript)
	f.writeFile(f.hdfs+"/suffixes.txt", "!\n")
	keytabFlags := f.loginFlags
	f.loginFlags = nil
	runSubtest := func(name string, subtest func(kerberosFixture)) {
		t.Run(name, func(t *testing.T) {
			fixture := *f.yarnFixture
			fixture.T = t
			t.Setenv("KRB5CCNAME", f.getLocalPath("missing"))
			subtest(kerberosFixture{&fixture})
		})
	}
	runSubtest("ticket cache", kerberosFixture.testTicketCache)
	runSubtest("token file", kerberosFixture.testTokenFile)
	runSubtest("privacy", func(f kerberosFixture) { f.testPrivacy(keytabFlags) })
}

// buildJob returns the arguments of a job that loads table, and reads its lookup from the NameNode at authority.
func (f kerberosFixture) buildJob(table, authority string) []string {
	suffixes := strings.Replace(f.hdfs, "hdfs://", "hdfs://"+authority, 1) + "/suffixes.txt"
	return f.addYARNFlags("run", "enrich.lua", "hbase:people", "--table", table, "--param", "suffixes="+suffixes,
		"--merge-tasks", "1")
}

func (f kerberosFixture) checkTable(table string) {
	f.Helper()
	const expected = "ann\ta:city\tOslo!\nzoe\ta:city\tLima!\n"
	if actual := f.lab.Run(f, "dump", table); actual != expected {
		f.Errorf("table %s has %q, expected %q", table, actual, expected)
	}
	f.expectEmptyStaging()
}

func (f kerberosFixture) testTicketCache() {
	f.Setenv("KRB5CCNAME", "FILE:"+f.lab.TicketCache())
	credentialsDirectory := f.TempDir()
	// Hadoop has no token for the forwarder's address, so the tasks must request one from the driver.
	job := f.buildJob("by_ticket", startForwarder(f.T, f.lab.NameNode()))
	output := f.expectExit(0, append(job, "-D", "test.credentials="+credentialsDirectory)...)
	f.expectContains(output, "with 2 map and 1 merge tasks")
	f.checkTable("by_ticket")

	kerberosKeys := f.listKerberosKeys()
	secrets := slices.Clone(kerberosKeys)
	tokenFiles, _ := filepath.Glob(credentialsDirectory + "/*")
	if len(tokenFiles) != 3 {
		f.Errorf("found %d task attempt token files, expected 3", len(tokenFiles))
	}
	for _, path := range tokenFiles {
		stored, err := credentials.ReadFile(path)
		f.requireNoError(err)
		aliases := slices.Sorted(maps.Keys(stored.SecretKeys))
		if !slices.Equal(aliases, []string{"MapReduceShuffleToken", "hferry.token-key"}) {
			f.Errorf("secret aliases are %q, expected MapReduceShuffleToken and hferry.token-key", aliases)
		}
		if containsSecret([]byte(readText(f.T, path)), kerberosKeys) {
			f.Errorf("token file %s contains a Kerberos key, expected none", path)
		}
		hdfsToken := stored.ListTokens(credentials.HDFSKind)[0]
		secrets = append(secrets, stored.SecretKeys["hferry.token-key"], hdfsToken.Password)
	}
	if containsSecret([]byte(output+strings.Join(f.readAttemptEnvironments(), "")), secrets) {
		f.Error("hferry's output or a task attempt's environment contains a key or a token, expected none")
	}
	f.awaitNoSecretOnDisk(secrets)

	// The renewer of the requested token is the user, and that of mapred's token is the ResourceManager.
	for _, renewer := range []string{"etl", "hbase"} {
		renewal := regexp.MustCompile(`Token renewal for identifier: (\(.*renewer=` + renewer + `,.*?\))`)
		f.waitUntil("the token of the renewer "+renewer+" is renewed and cancelled", func() bool {
			log := readText(f.T, f.lab.ConfDir()+"/../log")
			match := renewal.FindStringSubmatch(log)
			return match != nil && strings.Contains(log, "Token cancellation requested for identifier: "+match[1])
		})
	}
}

// testTokenFile authenticates with only the delegation tokens that Oozie passes to an action.
func (f kerberosFixture) testTokenFile() {
	path := f.getLocalPath("tokens")
	f.lab.Run(f, "java", "testdata/WriteTokens.java", path)
	f.Setenv(credentials.FileVariable, path)
	f.Setenv("HADOOP_PROXY_USER", "etl") // an Oozie action would run as the Unix user etl
	f.expectExit(0, f.buildJob("by_token", "")...)
	f.checkTable("by_token")
	// The tokens outlive the job, and also select the user's default staging directory.
	f.expectExit(0, "run", "@copy-table", "hbase:by_token", "--table", "by_token")

	stored, err := credentials.ReadFile(path)
	f.requireNoError(err)
	f.awaitNoSecretOnDisk([][]byte{stored.ListTokens(credentials.HBaseKind)[0].Password})
	maps.DeleteFunc(stored.Tokens, func(_ string, token credentials.Token) bool {
		return token.Kind == credentials.HBaseKind
	})
	f.requireNoError(os.WriteFile(path, stored.Marshal(credentials.Writable), 0o600))
	f.expectContains(f.expectExit(exitFailure, "scan", "hbase:people"), "has no HBase token", "kinit")
	f.writeFile("export.lua",
		`input = { header = false } output = { columns = { "a" } } function map(row) emit(row[1]) end`)
	f.expectExit(0, "run", "export.lua", f.hdfs+"/suffixes.txt", "--format", "csv", "--export", "export.csv")
}

func (f kerberosFixture) testPrivacy(keytabFlags []string) {
	confDirectory := f.TempDir()
	f.requireNoError(os.CopyFS(confDirectory, os.DirFS(f.lab.ConfDir())))
	for _, name := range []string{"core-site.xml", "hdfs-site.xml", "hbase-site.xml"} {
		path := filepath.Join(confDirectory, name)
		site := strings.ReplaceAll(readText(f.T, path), ">authentication,privacy<", ">privacy<")
		f.requireNoError(os.WriteFile(path, []byte(site), 0o600))
	}
	f.Setenv("HADOOP_CONF_DIR", confDirectory)
	f.Setenv("HBASE_CONF_DIR", confDirectory)
	f.useFakeMapred()
	job := f.buildJob("by_keytab", "")
	f.expectExit(0, slices.Concat(job, keytabFlags)...)
	f.checkTable("by_keytab")
	f.Setenv("KRB5CCNAME", f.lab.TicketCache())
	f.expectContains(f.expectExit(exitFailure, job...), "hadoop.rpc.protection=privacy", "add --keytab FILE")
}

// listKerberosKeys returns the user's long-term keys, and the session keys in the ticket cache.
func (f kerberosFixture) listKerberosKeys() (keys [][]byte) {
	table, err := keytab.Load(f.lab.Keytab("etl"))
	f.requireNoError(err)
	for _, entry := range table.Entries {
		keys = append(keys, entry.Key.KeyValue)
	}
	cache, err := krbcredentials.LoadCCache(f.lab.TicketCache())
	f.requireNoError(err)
	for _, entry := range cache.GetEntries() {
		keys = append(keys, entry.Key.KeyValue)
	}
	return keys
}

// awaitNoSecretOnDisk searches the storage of HDFS and YARN, and the container logs. YARN deletes files asynchronously.
func (f kerberosFixture) awaitNoSecretOnDisk(secrets [][]byte) {
	f.waitUntil("no file of HDFS or YARN has a secret", func() bool {
		found := false
		for _, directory := range []string{"data", "containers"} {
			root := filepath.Join(f.lab.ConfDir(), "..", directory)
			f.requireNoError(filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
				if err == nil && entry.Type().IsRegular() {
					data, _ := os.ReadFile(path) // empty if YARN has just deleted it
					found = found || containsSecret(data, secrets)
				}
				return nil
			}))
		}
		return !found
	})
}

// containsSecret reports whether data has one of secrets, either raw or in base64 at any offset.
func containsSecret(data []byte, secrets [][]byte) bool {
	for _, secret := range secrets {
		for shift := range 3 {
			groups := secret[shift:][:(len(secret)-shift)/3*3]
			if bytes.Contains(data, base64.StdEncoding.AppendEncode(nil, groups)) {
				return true
			}
		}
		if bytes.Contains(data, secret) {
			return true
		}
	}
	return false
}

// startForwarder returns a new loopback address whose connections are forwarded to target.
func startForwarder(t *testing.T, target string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	copyAndClose := func(destination, source net.Conn) {
		_, _ = io.Copy(destination, source)
		destination.Close()
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", target)
			if err != nil {
				client.Close()
				continue
			}
			go copyAndClose(server, client)
			go copyAndClose(client, server)
		}
	}()
	return listener.Addr().String()
}

// writeContainerSecrets converts the secrets on the standard input of the fake mapred to its tasks' token file.
func writeContainerSecrets() error {
	var secrets map[string]string
	if err := json.NewDecoder(os.Stdin).Decode(&secrets); err != nil {
		return fmt.Errorf("mapreduce.job.credentials.json: %w", err)
	}
	stored := credentials.Credentials{SecretKeys: map[string][]byte{}}
	for alias, secret := range secrets {
		stored.SecretKeys[alias] = []byte(secret)
	}
	path, err := filepath.Abs("container_tokens")
	if err != nil {
		return err
	}
	if err := os.WriteFile(path, stored.Marshal(credentials.Writable), 0o600); err != nil {
		return err
	}
	return os.Setenv(credentials.FileVariable, path)
}
