package bulkload

import (
	"bytes"
	"encoding/json"
	"path"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/lua/diag"
)

// version1Manifest must open in every later release.
const version1Manifest = `{"version":1,"timestamp":1700000000000,` +
	`"tables":[{"name":"shop:orders","dir":"shop/orders","files":[` +
	`{"family":"f","name":"0a1b","first_row":"YQ==","last_row":"/wA=","bytes":5000,"cells":2}]}],` +
	`"report":{"rows_read":2},"staged":true,"job_id":"day-1","fingerprint":"abc","cluster":"42"}`

func TestManifestVersion1(t *testing.T) {
	expected := Manifest{
		Version:   1,
		Timestamp: 1700000000000,
		Tables: []Table{
			{"shop:orders", "shop/orders", []File{{"f", "0a1b", []byte("a"), []byte("\xff\x00"), 5000, 2}}},
		},
		Report:      json.RawMessage(`{"rows_read":2}`),
		Staged:      true,
		JobID:       "day-1",
		Fingerprint: "abc",
		Cluster:     "42",
	}
	if actual, err := parseManifest([]byte(version1Manifest)); err != nil || !reflect.DeepEqual(*actual, expected) {
		t.Errorf("parseManifest returned %+v, error %v; expected %+v", actual, err, expected)
	}
	for _, testCase := range []struct{ old, new, expected string }{
		{`"version":1,"timestamp":1700000000000`, `"version":2,"timestamp":"later"`, "unsupported manifest version 2"},
		{`"version":1,`, ``, "version is missing"},
		{`"cluster":"42"}`, ``, "corrupt"},
		{`"shop/orders"`, `"../orders"`, "invalid table directory"},
		{`"0a1b"`, `"../../x"`, "invalid family or file name"},
		{`"family":"f"`, `"family":"_journal"`, "reserved"},
		{`"/wA="`, `"AA=="`, "invalid size or row range"},
	} {
		_, err := parseManifest([]byte(strings.Replace(version1Manifest, testCase.old, testCase.new, 1)))
		if !strings.Contains(diag.Render(err), testCase.expected) {
			t.Errorf("parseManifest with %s returned %v, expected %q", testCase.new, err, testCase.expected)
		}
	}
}

func FuzzManifest(f *testing.F) {
	f.Add([]byte(version1Manifest))
	f.Fuzz(func(t *testing.T, data []byte) {
		manifest, err := parseManifest(data)
		if err != nil {
			return
		}
		for _, table := range manifest.Tables {
			assignPhases(table.Files)
			for _, file := range table.Files {
				if filePath := table.getFilePath(
					"/job",
					file,
				); path.Clean(filePath) != filePath ||
					!strings.HasPrefix(filePath, "/job/") {
					t.Errorf("parseManifest accepted path %q, expected a clean path under /job", filePath)
				}
			}
		}
		encoded, _ := json.Marshal(manifest)
		if _, err := parseManifest(encoded); err != nil {
			t.Errorf("parseManifest(%q) returned error %v, expected nil", encoded, err)
		}
	})
}

func FuzzJournal(f *testing.F) {
	f.Add(
		"0-12.1a2b.00ff.sent",
		[]byte(`{"url":"hdfs://nn/hbase/staging/etl__shop_orders__8k2v","table":"shop:orders"}`),
	)
	f.Add("0-1-2.cut", []byte(`[{"family":"f","name":"0a","first_row":"YQ==","last_row":"YQ==","bytes":1,"cells":1}]`))
	f.Add("1a2b.token", []byte(`{"url":"hdfs://nn/hbase/staging/a__b__c/../../data"}`))
	f.Fuzz(func(t *testing.T, name string, record []byte) {
		if entry, ok := parseEntry(name); ok && entry.String() != name {
			t.Errorf("parseEntry(%q) returned %q, expected the same name", name, entry)
		}
		if token, err := parseToken(record); err == nil && path.Base(path.Dir(path.Clean(token.URL))) != "staging" {
			t.Errorf("parseToken accepted URL %q outside a staging directory", token.URL)
		}
		parts, _ := parsePartList(record)
		for _, part := range parts {
			if filePath := vfs.Join(
				"/job",
				part.Family,
				part.Name,
			); path.Dir(
				path.Dir(path.Clean(filePath)),
			) != "/job" {
				t.Errorf("parsePartList accepted path %q, expected /job/FAMILY/NAME", filePath)
			}
		}
	})
}

func TestOverlappingFilesGetIncreasingPhases(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		files := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) File {
			first := rapid.ByteMax(40).Draw(t, "first")
			return File{
				Family:   rapid.SampledFrom([]string{"f", "g"}).Draw(t, "family"),
				FirstRow: []byte{first},
				LastRow:  []byte{first + rapid.ByteMax(9).Draw(t, "length")},
			}
		}), 0, 12).Draw(t, "files")
		phase := assignPhases(files)
		for j, later := range files {
			expected := 0
			for i, earlier := range files[:j] {
				if earlier.Family == later.Family && bytes.Compare(earlier.FirstRow, later.LastRow) <= 0 &&
					bytes.Compare(later.FirstRow, earlier.LastRow) <= 0 {
					expected = max(expected, phase[i]+1)
				}
			}
			if phase[j] != expected {
				t.Fatalf("file %d is in phase %d, expected %d", j, phase[j], expected)
			}
		}
	})
}
