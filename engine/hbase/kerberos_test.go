package hbase

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/hferry/hferry/engine/credentials"
	"github.com/hferry/hferry/engine/hadoopconf"
	"github.com/hferry/hferry/engine/kerberos"
	"github.com/hferry/hferry/engine/testsupport/testcluster"
	"github.com/hferry/hferry/hfile"
)

// A recordingDialer records the bytes that a client reads, and can corrupt one of them.
type recordingDialer struct {
	mu               sync.Mutex
	received         []byte
	corruptsNextRead bool // flips one bit in the next read above 10,000 bytes
}

type recordingConn struct {
	net.Conn
	dialer *recordingDialer
}

func (t *recordingDialer) dial(ctx context.Context, network, address string) (net.Conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, network, address)
	return recordingConn{socket, t}, err
}

func (c recordingConn) Read(destination []byte) (int, error) {
	n, err := c.Conn.Read(destination)
	c.dialer.mu.Lock()
	defer c.dialer.mu.Unlock()
	if c.dialer.corruptsNextRead && n > 10_000 {
		destination[n/2] ^= 1
		c.dialer.corruptsNextRead = false
	}
	c.dialer.received = append(c.dialer.received, destination[:n]...)
	return n, err
}

func TestKerberos(t *testing.T) {
	testCluster := testcluster.Start(
		t,
		testcluster.Options{
			Kerberos: true,
			Settings: []string{"hbase.rpc.protection=authentication,integrity,privacy", aesEnabledKey + "=true"},
		},
	)
	defer testCluster.Stop()
	testCluster.Setenv(t)
	settings, err := hadoopconf.Load()
	if err != nil {
		t.Fatal(err)
	}
	login, err := kerberos.New(kerberos.Options{Keytab: testCluster.Keytab("etl"), Principal: testcluster.Principal})
	if err != nil {
		t.Fatal(err)
	}
	defer login.Close()
	name := mustParseTableName(t, "secure:t")
	testCluster.Run(t, "create", name.String(), "f", "--splits=m")
	testCluster.RunWithStdin(t, "a\tf:q\t1\tconfidential\n", "put", name.String())

	t.Run("authentication failures", func(t *testing.T) {
		_, err := Connect(t.Context(), Config{Site: settings})
		requireError(t, err, nil, "requires Kerberos", "kinit")
		_, err = Connect(
			t.Context(),
			Config{
				Login: login,
				Site:  settings.With(map[string]string{"hbase.master.kerberos.principal": "hdfs/localhost@LAB.TEST"}),
			},
		)
		requireError(t, err, nil, "refused the Kerberos login")

		dialUnsecured := func(context.Context, string, string) (net.Conn, error) {
			clientEnd, serverEnd := net.Pipe()
			go io.Copy(io.Discard, serverEnd)                              //nolint:errcheck
			go serverEnd.Write([]byte{0, 0, 0, 0, 0xFF, 0xFF, 0xFF, 0xA8}) //nolint:errcheck
			return clientEnd, nil
		}
		_, err = Connect(t.Context(), Config{Login: login, Site: settings, Dial: dialUnsecured})
		requireError(t, err, nil, "does not use Kerberos")
	})

	t.Run("a bootstrap server with the master's principal", func(t *testing.T) {
		master, _, _ := strings.Cut(testCluster.Run(t, "servers"), ",")
		connectClient(t, testCluster, Config{Login: login, Site: settings.With(map[string]string{
			bootstrapServersKey: master, "hbase.regionserver.kerberos.principal": "hdfs/localhost@LAB.TEST",
		})})
	})

	t.Run("grants", func(t *testing.T) {
		c := connectClient(t, testCluster, Config{Login: login})
		_, err := dumpTable(t, c, name, Scan{Ranges: AllRows()})
		requireError(t, err, ErrDenied, `user "etl" lacks the READ permission`, "grant 'etl', 'R', 'secure:t'")
		_, err = c.DescribeTable(t.Context(), name)
		requireError(t, err, ErrDenied, "grant 'etl', 'RWC', 'secure:t'")
		requireError(t, c.CheckAccess(t.Context(), name, []string{"f"}, Write, Create), ErrDenied, "WRITE and CREATE")
		requireError(t, c.CreateSnapshot(t.Context(), name, "s", false), ErrDenied, "ADMIN")
		requireError(
			t,
			c.CreateTable(
				t.Context(),
				Table{Name: mustParseTableName(t, "secure:u"), Families: []Family{{Name: "f"}}},
				nil,
			),
			ErrDenied,
			"'@secure'",
		)
		_, err = c.ListRegions(t.Context(), mustParseTableName(t, "secure:none"))
		requireError(t, err, ErrNoTable)
		_, err = c.DescribeTable(t.Context(), mustParseTableName(t, "secure:none"))
		requireError(t, err, ErrNoTable)
		if _, err := c.ReadClock(t.Context()); err != nil {
			t.Error(err)
		}

		testCluster.Run(t, "grant", "etl", "R", name.String())
		if err := c.CheckFamilies(t.Context(), name, []string{"f"}); err != nil {
			t.Error(err)
		}
		requireError(t, c.CheckFamilies(t.Context(), name, []string{"f", "g"}), nil, `no column family "g"`)
		var mayBeApplied atomic.Bool
		requireError(t, c.Mutate(t.Context(), name, []Mutation{newPut("b", "v")}, &mayBeApplied), ErrDenied, "WRITE")
		if mayBeApplied.Load() {
			t.Error("Mutate set mayBeApplied after ErrDenied, expected false")
		}
		testCluster.Run(t, "grant", "etl", "RWC", name.String())
		if err := c.CheckAccess(t.Context(), name, nil, Read, Write, Create); err != nil {
			t.Error(err)
		}
	})

	token, err := connectClient(t, testCluster, Config{Login: login}).GetAuthenticationToken(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Run("token selection", func(t *testing.T) { testTokenSelection(t, testCluster, settings, token) })

	for _, testCase := range []struct{ method, level string }{
		{"kerberos", "authentication"}, {"kerberos", "integrity"}, {"kerberos", "privacy"},
		{"token", "authentication"}, {"token", "integrity"}, {"token", "privacy"}, {"aes-token", "privacy"},
	} {
		level := testCase.level
		label := testCase.method + "-" + level
		t.Run(label, func(t *testing.T) {
			dialer := new(recordingDialer)
			config := Config{Login: login, Dial: dialer.dial, Site: settings.With(map[string]string{
				"hbase.rpc.protection": level, aesEnabledKey: fmt.Sprint(testCase.method == "aes-token"),
			})}
			if testCase.method != "kerberos" {
				config.Login = nil
				config.Tokens = []credentials.Token{token}
			}
			c := connectClient(t, testCluster, config)
			var puts []Mutation
			for i := range 300 {
				puts = append(puts, newPut(fmt.Sprintf("%c%s%03d", 'b'+i/15, label, i), strings.Repeat(label, 400)))
			}
			if err := c.Mutate(t.Context(), name, puts, new(atomic.Bool)); err != nil {
				t.Fatal(err)
			}
			dialer.mu.Lock()
			dialer.corruptsNextRead = level != "authentication"
			dialer.mu.Unlock()
			actual, err := dumpTable(t, c, name, Scan{Ranges: AllRows()})
			if err != nil || actual != testCluster.Run(t, "dump", name.String(), "--ts") ||
				strings.Count(actual, "\t"+label) != len(puts) {
				t.Errorf(
					"scan returned %d cells, error %v; expected the cells of lab dump",
					strings.Count(actual, "\n"),
					err,
				)
			}
			dialer.mu.Lock()
			defer dialer.mu.Unlock()
			isPlaintext := bytes.Contains(dialer.received, []byte("confidential"))
			if isPlaintext != (level != "privacy") || dialer.corruptsNextRead {
				t.Errorf("plaintext received: %v, reply corrupted: %v; expected plaintext only below privacy, "+
					"and true", isPlaintext, !dialer.corruptsNextRead)
			}
		})
	}
}

func newPut(row, value string) Mutation {
	c := hfile.Cell{
		Row:       []byte(row),
		Family:    []byte("f"),
		Qualifier: []byte("q"),
		Timestamp: 1,
		Type:      hfile.Put,
		Value:     []byte(value),
	}
	return Mutation{Row: c.Row, Block: AppendCell(nil, &c), CellCount: 1}
}

func TestProtectionIsNeverDowngraded(t *testing.T) {
	for _, test := range []struct {
		configured        string
		offered, expected byte
	}{
		{"", authentication | privacy, authentication},
		{"", privacy, privacy},
		{"PRIVACY authentication", authentication | privacy, privacy},
		{"integrity", authentication | privacy, privacy},
		{"privacy", authentication | integrity, 0},
		{"integrity privacy", authentication, 0},
		{"private", privacy, 0},
	} {
		actual, err := matchProtection(strings.Fields(test.configured), test.offered)
		if actual != test.expected || (err != nil) != (actual == 0) {
			t.Errorf("matchProtection(%q, %d) returned %d, error %v; expected %d",
				test.configured, test.offered, actual, err, test.expected)
		}
	}
}
