package scaffold

import (
	"os"
	"strings"
	"testing"

	"github.com/hferry/hferry/engine/vfs/localfs"
	"github.com/hferry/hferry/lua/diag"
)

// generateFromFile runs Write on a new input file, in a new working directory.
func generateFromFile(t *testing.T, name, contents string) (Result, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := os.WriteFile(name, []byte(contents), 0o600); err != nil {
		t.Fatal(err)
	}
	return Write(t.Context(), Request{Files: localfs.FS{}, Input: name})
}

func readFile(t *testing.T, name string) string {
	t.Helper()
	contents, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(contents)
}

func TestInferredSettingsAndKey(t *testing.T) {
	for _, c := range []struct{ name, contents, expected string }{
		{"key_name.csv", "name,id\na,1\nb,2\n", "local key = row.id\n"},
		{"composite.csv", "shop,day\na,mon\na,tue\nb,mon\n", `local key = row.shop .. "|" .. row.day`},
		{"fraction.csv", "price,name\n1.5,a\n2.5,b\n", "local key = row.name\n"},
		{"semicolon.csv", "id;name\n1;a\n", `separator = ";"`},
		{"headerless.csv", "1,a\n2,b\n", `columns = { "c1", "c2" }`},
		{"duplicate.csv", "id,v,v\n1,a,b\n", `columns = { "id", "v", "c3" }`},
		{"title.csv", "Report\n\nid,name\n1,a\n", "skip = 2"},
		{"null.csv", "id,name\n1,\\N\n", `null = "\\N"`},
		{"dump.tsv", "id\tname\n1\t\\N\n", "escapes = true"},
		{"latin1.csv", "id,name\n1,\xe9\n", `charset = "utf-8"`},
		{"nested.jsonl", `{"user":{"id":"u1"},"ok":true}` + "\n", "local key = row.user.id\n"},
		{"server.log", "started\nstopped\n", "hash.md5(row.line)"},
	} {
		t.Run(c.name, func(t *testing.T) {
			result, err := generateFromFile(t, c.name, c.contents)
			if err != nil {
				t.Fatal(err)
			}
			if script := readFile(t, result.Script); !strings.Contains(script, c.expected) {
				t.Errorf("script does not contain %q:\n%s", c.expected, script)
			}
		})
	}
}

func TestGeneratedTestContainsNoInputValues(t *testing.T) {
	const row = `{"id":"private","salary":987654,"tags":["private"],"by_user":{"private@example.com":1}}`
	result, err := generateFromFile(t, "in.jsonl", row+"\n")
	if err != nil {
		t.Fatal(err)
	}
	test := readFile(t, result.Test)
	if strings.Contains(test, "private") || strings.Contains(test, "987654") || !strings.Contains(test, `"id-1"`) {
		t.Errorf("generated test has input values or lacks id-1, expected only synthetic values:\n%s", test)
	}
}

func TestExistingFileIsNotOverwritten(t *testing.T) {
	result, err := generateFromFile(t, "in.csv", "id,name\n1,a\n")
	if err != nil {
		t.Fatal(err)
	}
	if err := os.Remove(result.Script); err != nil {
		t.Fatal(err)
	}
	_, err = Write(t.Context(), Request{Files: localfs.FS{}, Input: "in.csv"})
	if err == nil || !strings.Contains(diag.Render(err), "in_test.lua: the file already exists") {
		t.Errorf("Write returned error %v, expected a file-exists error", err)
	}
	if _, err := os.Stat(result.Script); err == nil {
		t.Errorf("Stat(%q) succeeded, expected no script after the failed Write", result.Script)
	}
}

func TestInputWithoutRowsFails(t *testing.T) {
	_, err := generateFromFile(t, "in.csv", "id,name\n")
	if err == nil || !strings.Contains(diag.Render(err), "no rows to sample") {
		t.Errorf("Write returned error %v, expected a no-rows error", err)
	}
}

func TestDeriveName(t *testing.T) {
	for input, expected := range map[string]string{
		"data/Q1 orders.csv.gz":    "Q1_orders",
		"sales/day=1/part-0000.gz": "sales",
		"load_test.csv":            "load_test_job",
		"-":                        "job",
	} {
		if actual := deriveName(input); actual != expected {
			t.Errorf("deriveName(%q) = %q, expected %q", input, actual, expected)
		}
	}
}
