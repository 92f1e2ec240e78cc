package file

import (
	"os"
	"strings"
	"testing"

	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/lua/diag"
)

func TestTableFormatsAreRejected(t *testing.T) {
	for _, table := range []struct{ format, metadataFile, dataDirectory string }{
		{"Delta Lake", "_delta_log/00000000000000000000.json", "day=1"},
		{"Hudi", ".hoodie/hoodie.properties", "2024/05"},
		{"Iceberg", "metadata/v1.metadata.json", "data/day=1"},
		{"Iceberg", "metadata/00001-6f2a-4c.gz.metadata.json", "data"},
		{"Hive ACID", "_SUCCESS", "day=1/delta_0000001_0000001_0000"},
		{"Hive ACID", "_SUCCESS", "base_0000002_v0000017"},
		{"Hive ACID", "_SUCCESS", "delete_delta_0000003_0000003_0000"},
	} {
		t.Chdir(t.TempDir())
		directory := "warehouse/t/" + table.dataDirectory
		writeFile(t, "warehouse/t/"+table.metadataFile, "{}\n")
		writeFile(t, directory+"/part-0.csv", "id\n1\n")
		if err := os.Symlink(directory, "link"); err != nil {
			t.Fatal(err)
		}
		assertRejected := func(input string) {
			_, _, err := readRows(t, source.Options{}, "", input)
			if err == nil || !strings.Contains(diag.Render(err), table.format) {
				t.Errorf(
					"%s table, input %s: readRows returned %v, expected a table format error",
					table.format,
					input,
					err,
				)
			}
		}
		inputs := []string{"warehouse", "warehouse/t/", directory, directory + "/part-0.csv", "**/*.csv", "link"}
		for _, input := range inputs {
			assertRejected(input)
		}
		t.Chdir(directory)
		assertRejected("part-0.csv")
	}
}

func TestPreACIDOriginalFilesAreRejected(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{
		"t/000000_0", "t/part-0.csv", "t/HIVE_UNION_SUBDIR_1/000000_0_copy_1", "t/other/a.csv",
		"t/delete_delta_0000003_0000003_0000/bucket_00000", "plain/000000_0",
	} {
		writeFile(t, name, "id\n1\n")
	}
	for _, inputs := range []string{
		"t/000000_0", "t/part-0.csv", "t/0*", "t/HIVE_UNION_SUBDIR_1/000000_0_copy_1", "t/HIVE_UNION_SUBDIR_1/*",
		"t/other/a.csv t/part-0.csv", "plain t/000000_0",
	} {
		_, _, err := readRows(t, source.Options{}, "", strings.Fields(inputs)...)
		if err == nil || !strings.Contains(diag.Render(err), "Hive ACID") {
			t.Errorf("readRows(%s) returned %v, expected a Hive ACID error", inputs, err)
		}
	}
	if rows, _, err := readRows(t, source.Options{}, "", "plain/000000_0"); err != nil || len(rows) != 1 {
		t.Errorf("readRows(plain/000000_0) returned %q, error %v; expected 1 row", rows, err)
	}
}

func TestSimilarDirectoryNamesAreRead(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, directory := range []string{"metadata", "data", "base_2024", "delta_20240101_20240131"} {
		writeFile(t, "in/"+directory+"/part-0.csv", "id\n1\n")
	}
	writeFile(t, "sibling/_delta_log/0.json", "{}\n")
	if rows, _, err := readRows(t, source.Options{}, "", "in"); err != nil || len(rows) != 4 {
		t.Errorf("readRows returned %q, error %v; expected 4 rows", rows, err)
	}
}
