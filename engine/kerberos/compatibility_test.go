package kerberos

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/hferry/hferry/engine/testsupport/testcluster"
)

func TestSettingsOfMITKerberosAreAccepted(t *testing.T) {
	directory := t.TempDir()
	firstPath := writeFile(t, filepath.Join(directory, "first.conf"), []byte(`
[logging]
    default = FILE:/var/log/krb5libs.log
[libdefaults]
    dns_canonicalize_hostname = fallback
    qualify_shortname = ""
    forwardable = on
    rdns = off
    preferred_preauth_types = 17, 16
    default_realm = A # a comment
    ticket_lifetime = 10h
    default_tkt_enctypes = aes, -aes128-cts-hmac-sha1-96
    A = {
        default_realm = WRONG
    }
[realms]
    A = {
        kdc = a1
    }
[domain_realm]
    .example = A
`))
	secondPath := writeFile(t, filepath.Join(directory, "second.conf"), []byte(
		"[libdefaults]\ndefault_realm = B\n[realms]\nA = {\nkdc = a2:750\n}\n[domain_realm]\n.example = B\n"))
	t.Setenv("KRB5_CONFIG", firstPath+":"+directory+"/missing.conf:"+secondPath)
	conf, err := loadConfig()
	if err != nil {
		t.Fatal(err)
	}
	defaults := conf.LibDefaults
	actual := fmt.Sprintln(defaults.DefaultRealm, defaults.Forwardable, defaults.DNSLookupKDC, defaults.TicketLifetime,
		defaults.DefaultTktEnctypeIDs, conf.Realms[0].KDC, conf.ResolveRealm("host.example"))
	if expected := "A true true 10h0m0s [18 20 19] [a1:88 a2:750] A\n"; actual != expected {
		t.Errorf("loadConfig returned settings %q, expected %q", actual, expected)
	}
}

func TestKeytabLoginIgnoresKeyVersionMismatch(t *testing.T) {
	lab := testcluster.Start(t, testcluster.Options{Kerberos: true})
	lab.Setenv(t)
	keyTable, err := readKeytab(lab.Keytab("etl"))
	if err != nil {
		t.Fatal(err)
	}
	for index := range keyTable.Entries {
		keyTable.Entries[index].KVNO = 5
		keyTable.Entries[index].KVNO8 = 5
	}
	data, _ := keyTable.Marshal()
	path := writeFile(t, filepath.Join(t.TempDir(), "renumbered.keytab"), data)
	login, err := New(Options{Keytab: path, Principal: "etl"})
	if err != nil {
		t.Fatal(err)
	}
	login.Close()
}

func TestServiceTicketsUseThePrincipalsRealmAndTheCanonicalName(t *testing.T) {
	lab := testcluster.Start(t, testcluster.Options{Kerberos: true})
	lab.Setenv(t)
	mapping := writeFile(t, filepath.Join(t.TempDir(), "krb5.conf"), []byte("[domain_realm]\nlocalhost = OTHER.TEST\n"))
	t.Setenv("KRB5_CONFIG", mapping+":"+os.Getenv("KRB5_CONFIG"))
	login, err := New(Options{Keytab: lab.Keytab("etl"), Principal: "etl"})
	if err != nil {
		t.Fatal(err)
	}
	defer login.Close()
	login.resolveHost = func(host string) string { return map[string]string{"alias": "LocalHost"}[host] }
	for _, host := range []string{"localhost:16020", "alias:16020"} {
		_, ticket, _, err := login.GetServiceTicket("hbase/_HOST@LAB.TEST", host)
		if name := ticket.SName.PrincipalNameString(); name != "hbase/localhost" {
			t.Errorf("host %s: ticket principal is %q, error %v; expected hbase/localhost", host, name, err)
		}
	}
}
