package kerberos

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/keytab"

	"github.com/hferry/hferry/engine/testsupport/testcluster"
	"github.com/hferry/hferry/lua/diag"
)

func writeFile(t *testing.T, path string, data []byte) string {
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestFormatServiceName(t *testing.T) {
	for _, testCase := range [][3]string{
		{"hbase/_HOST@EXAMPLE.COM", "RS1.Example.com:16020", "hbase/rs1.example.com"},
		{"hbase/fixed@EXAMPLE.COM", "rs1", "hbase/fixed"},
		{"hbase/_HOST", "127.0.0.1:16020", "hbase/localhost"},
	} {
		if actual := FormatServiceName(testCase[0], testCase[1]); actual != testCase[2] {
			t.Errorf("FormatServiceName(%q, %q) = %s, expected %s", testCase[0], testCase[1], actual, testCase[2])
		}
	}
}

func TestIncludedRealmsAreRead(t *testing.T) {
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "b.conf"), []byte("[realms]\n B = {\n  auth_to_local_names = {\n   ann = "+
		"a\n  }\n  "+
		"kdc = b:88\n }\n"))
	mainConfig := []byte("includedir " + dir + "\n[realms]\n A = {\n  kdc = a:88\n }\n")
	t.Setenv("KRB5_CONFIG", writeFile(t, filepath.Join(t.TempDir(), "krb5.conf"), mainConfig))
	if conf, err := loadConfig(); err != nil || len(conf.Realms) != 2 || len(conf.Realms[1].KDC) != 1 {
		t.Errorf("loadConfig returned %+v, error %v; expected 2 realms", conf, err)
	}
}

func TestCredentialErrorsOmitKeys(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("KRB5_CONFIG", writeFile(t, filepath.Join(dir, "krb5.conf"), []byte("[libdefaults]\n default_realm = A\n "+
		"dns_lookup_kdc = false\n")))
	keyTable := keytab.New()
	for _, name := range []string{"ann", "bob"} {
		if err := keyTable.AddEntry(name, "A", "password", time.Now(), 1, etypeID.AES128_CTS_HMAC_SHA1_96); err != nil {
			t.Fatal(err)
		}
	}
	key := keyTable.Entries[0].Key.KeyValue
	encodedKeytab, _ := keyTable.Marshal()
	path := writeFile(t, filepath.Join(dir, "two.keytab"), encodedKeytab)
	for _, testCase := range []struct {
		options         Options
		cache, expected string
	}{
		{Options{Keytab: path}, "", "one of: ann@A, bob@A"},
		{Options{Keytab: path, Principal: "cat"}, "", "no key for cat"},
		{Options{Keytab: path, Principal: "ann"}, "", "login of ann@A failed"},
		{Options{Keytab: path + "x"}, "", "no such file"},
		{Options{Keytab: writeFile(t, path+".cut", encodedKeytab[:len(encodedKeytab)-9])}, "", "corrupt"},
		{Options{}, path, "corrupt"},
		{Options{}, "FILE:" + path + "x", "kinit"},
		{Options{}, "KEYRING:persistent:0", "cache type KEYRING"},
	} {
		t.Setenv("KRB5CCNAME", testCase.cache)
		_, err := New(testCase.options)
		if err == nil || !strings.Contains(diag.Render(err), testCase.expected) ||
			bytes.Contains([]byte(diag.Render(err)), key) ||
			strings.Contains(diag.Render(err), fmt.Sprintf("%x", key)) {
			t.Errorf(
				"New(%+v) with ticket cache %q returned %v, expected %q",
				testCase.options,
				testCase.cache,
				err,
				testCase.expected,
			)
		}
	}
}

func TestExpiredSessionIsRenewed(t *testing.T) {
	testCluster := testcluster.Start(t, testcluster.Options{Kerberos: true})
	testCluster.Setenv(t)
	t.Setenv("KRB5CCNAME", testCluster.TicketCache())
	for _, options := range []Options{{Keytab: testCluster.Keytab("etl"), Principal: "etl"}, {}} {
		login, err := New(options)
		if err != nil {
			t.Fatal(err)
		}
		defer login.Close()
		if actual := fmt.Sprintf("%v %s", login, login.User()); actual != testcluster.Principal+" etl" {
			t.Errorf("principal and user are %q, expected %q", actual, testcluster.Principal+" etl")
		}
		initialClient := login.current.client
		login.current.refreshTime, login.current.expiryTime = time.Time{}, time.Time{}
		if kerberosClient, _, _, err := login.GetServiceTicket(
			"hbase/_HOST@LAB.TEST",
			"localhost:1",
		); err != nil ||
			kerberosClient == initialClient {
			t.Errorf("%+v: GetServiceTicket did not renew the expired session, error %v", options, err)
		}
	}

	cache, err := readCache(testCluster.TicketCache())
	if err != nil {
		t.Fatal(err)
	}
	conf, _ := loadConfig()
	previousTicket := cache.getTGT().Ticket
	if err := cache.renewTGT(conf); err != nil || bytes.Equal(cache.getTGT().Ticket, previousTicket) {
		t.Errorf("renewTGT returned %v, expected nil and a new ticket", err)
	}
}
