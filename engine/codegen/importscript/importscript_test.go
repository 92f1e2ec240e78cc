package importscript

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
	"github.com/hferry/hferry/scripts"
	"github.com/hferry/hferry/stdlib"
)

// A recordingHost is a stdlib.Host that records puts and emitted values.
type recordingHost struct {
	stdlib.Host
	row     stdlib.CellRow
	emitted []string
}

func (t *recordingHost) Mutate(m *stdlib.Mutation) error {
	t.row.Key = []byte(m.Key)
	for _, c := range m.Columns {
		cell := hfile.Cell{
			Row:       t.row.Key,
			Family:    []byte(m.Family),
			Qualifier: []byte(c.Qualifier),
			Type:      hfile.Put,
			Value:     []byte(c.Value),
			Tags:      slices.Clone(m.Tags),
		}
		if m.HasTimestamp {
			cell.Timestamp = m.Timestamp
		}
		t.row.Cells = append(t.row.Cells, cell)
	}
	slices.SortFunc(t.row.Cells, func(a, b hfile.Cell) int { return hfile.Compare(&a, &b) })
	return nil
}

func (t *recordingHost) Emit(fields []lua.Field) error {
	for _, field := range fields {
		text, err := lua.AppendJSON(nil, field)
		if err != nil {
			return err
		}
		t.emitted = append(t.emitted, string(text))
	}
	return nil
}

func (t *recordingHost) String() string {
	formatted := hfile.Escape(t.row.Key)
	for _, c := range t.row.Cells {
		formatted += fmt.Sprintf(" %s:%s=%s", c.Family, hfile.Escape(c.Qualifier), hfile.Escape(c.Value))
		if c.Timestamp != 0 {
			formatted += fmt.Sprintf("@%d", c.Timestamp)
		}
		if ttl, ok := c.TTL(); ok {
			formatted += fmt.Sprintf("+%d", ttl)
		}
	}
	return formatted
}

func startScript(t *testing.T, script string, host *recordingHost) *stdlib.VM {
	t.Helper()
	libraries, _ := fs.Sub(scripts.FS, "lib")
	compiled, err := stdlib.Compile(stdlib.Config{Name: "import", Source: script, Libraries: []fs.FS{libraries}})
	if err != nil {
		t.Fatalf("Compile returned error %v for script:\n%s", err, script)
	}
	vm, err := compiled.Start(t.Context(), host)
	if err != nil {
		t.Fatalf("Start returned error %v for script:\n%s", err, script)
	}
	return vm
}

// parseMapping parses a column list, or "COLUMNS = MAPPING = CLAUSES" as an abbreviated DDL.
func parseMapping(text string) (*Mapping, error) {
	parts := append(strings.SplitN(text, " = ", 3), "")
	if len(parts) == 2 {
		return Parse(text)
	}
	return ParseHive("t.ddl", fmt.Sprintf("CREATE TABLE t (%s)\nWITH SERDEPROPERTIES "+
		"('hbase.columns.mapping'='%s')\n%s", parts[0], parts[1], parts[2]))
}

// importRow imports one row, whose fields are separated by |.
func importRow(t *testing.T, mapping, line string) (*Mapping, *recordingHost, error) {
	t.Helper()
	m, err := parseMapping(mapping)
	if err != nil {
		return nil, nil, err
	}
	script, err := m.GenerateScript(stdlib.Input{}, nil)
	if err != nil {
		return nil, nil, err
	}
	host := &recordingHost{}
	vm := startScript(t, script, host)
	row := lua.Row{Header: &lua.Header{Names: vm.Input.Columns}, Source: "in", Line: 1}
	for text := range strings.SplitSeq(line, "|") {
		field := lua.Field{Kind: lua.String, Text: text}
		if vm.Input.Null != nil && text == *vm.Input.Null {
			field = lua.Field{}
		}
		row.Fields = append(row.Fields, field)
	}
	return m, host, vm.Map(&row)
}

func TestImport(t *testing.T) {
	for _, c := range [][3]string{
		{"f:a, HBASE_ROW_KEY,g,g:x y#b,HBASE_ATTRIBUTES_KEY", `1|k||\N|a=>b`, `k f:a=1 g:= g:x y#b=\x5CN`},
		{"HBASE_ROW_KEY,HBASE_TS_KEY,HBASE_CELL_TTL,f:a", "k|17|1001|v", "k f:a=v@17+1001"},
		{"HBASE_ROW_KEY,HBASE_CELL_TTL,f:a", "k|\x00\x00\x00\x00\x00\x00\x03\xe8|v", "k f:a=v+1000"},
		{"HBASE_ROW_KEY,HBASE_CELL_TTL,f:a", "k|0|v", "k f:a=v"},
		{"HBASE_ROW_KEY,HBASE_TS_KEY,f:a", "k|1712000000123456789|v", "k f:a=v@1712000000123456789"},
		{"k string, a int, b timestamp, c timestamp, m map<int,int> = :key,f:a,f:b,f:c,f:m#s:s",
			"k|12.00|2024-02-10 14:41:33.5+00|2024-02-10 14:41:33 UTC|1\x032",
			`k f:a=12 f:b=2024-02-10 14:41:33.5 f:c=2024-02-10 14:41:33 f:m=1\x032`},
		{"f:key f:A, g:a f:end", "k|1|2|3|4", "k f:A=2 f:end=4 f:key=1 g:a=3"},
		{"f:t_* g:a", "k|[t_1#x,t_2#y]|z", "k f:t_1=x f:t_2=y g:a=z"},
		{":key, f:a#b, g:, f:b#smallint", "k|258|x\x031\x02y\x03|-1", `k f:a=\x00\x00\x00\x00\x00\x00\x01\x02 ` +
			`f:b=\xFF\xFF g:x=1 g:y=`},
		{"HBASE_ROW_KEY,f:\"]]..os.exit()--\\\n\xff", "k|v", `k f:"]]..os.exit()--\x5C\x0A\xFF=v`},
		{"k int, a tinyint, b boolean, c float, d double, e string, f binary, g int = " +
			"f:a,f:b,f:c,f:d,f:e#b,f:f,f:g#s = TBLPROPERTIES ('hbase.table.default.storage.type'='binary')",
			"1|-2|TRUE|1.5|2|x|/w==|007", `\x00\x00\x00\x01 f:a=\xFE f:b=\x01 f:c=?\xC0\x00\x00 ` +
				`f:d=@\x00\x00\x00\x00\x00\x00\x00 f:e=x f:f=\xFF f:g=007`},
		{"k string, a int, b int, c string, d string, e bigint = :key,f:a,f:b#b,f:c,f:d,f:e",
			`k||||\N|9223372036854775807`, "k f:c= f:e=9223372036854775807"},
		{"k string, a decimal(9,2), b date, c timestamp, d array<struct<x:int,y:int>>, t timestamp = " +
			":key,f:a,f:b,f:c,f:d,:timestamp",
			"k|1.50|2024-02-29|2024-01-02T03:04:05.123456Z|1\x032|1970-01-01 00:00:01.5", `k f:a=1.50@1500 ` +
				`f:b=2024-02-29@1500 f:c=2024-01-02 03:04:05.123456@1500 f:d=1\x032@1500`},
		{"k string, m map<int,smallint> = :key,f:#b:b = ROW FORMAT DELIMITED COLLECTION ITEMS TERMINATED BY ',' MAP " +
			"KEYS TERMINATED BY '58' NULL DEFINED AS 'nil'",
			"k|1:2,3:nil", `k f:\x00\x00\x00\x01=\x00\x02`},
		{"k string, m map<string,string> = :key,f:t_.* = TBLPROPERTIES ('hbase.columns.mapping.prefix.hide'='true', " +
			"'hbase.put.timestamp'='5')", "k|a\x031", "k f:t_a=1@5"},
	} {
		if _, actual, err := importRow(t, c[0], c[1]); err != nil || actual.String() != c[2] {
			t.Errorf("importRow(%q) returned %v, error %v; expected %s", c[0], actual, err, c[2])
		}
	}
}

func TestInvalidMappingsAndValues(t *testing.T) {
	for _, c := range [][3]string{
		{"id,f:a", "", `entry 1 of the mapping: "id" names no column`},
		{"HBASE_ROW_KEY,HBASE_TS,f:a", "", `"HBASE_TS" is unknown`},
		{"HBASE_ROW_KEY,,f:a", "", `"" is not a valid column family name`},
		{"HBASE_ROW_KEY,f:a,HBASE_CELL_VISIBILITY", "", "visibility labels"},
		{":key,:key,f:a", "", "named only once"},
		{":key", "", "no field is mapped to a column"},
		{"f:a f:a", "", `two fields are mapped to the column "f:a"`},
		{"k string, a int = :key,f:a,f:b", "", "t.ddl:2: the table has 2 columns, but hbase.columns.mapping has 3"},
		{"k string, a int = :key,f:", "", `t.ddl:1: column "a": it maps to the entire family`},
		{"k string, a date = :key,f:a#b", "", "no binary form"},
		{"k string a int = :key,f:a", "", `t.ddl:1: expected a comma or ), but found "a"`},
		{"k string, a int = :key,f:a = ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' ESCAPED BY '\\\\'", "",
			`t.ddl:3: "escape.delim"`},
		{"HBASE_ROW_KEY,HBASE_TS_KEY,f:a", "k||v", `ts: "" is not a timestamp`},
		{"k string, a int = :key,f:a", "k|2147483648", `a: "2147483648" is not an integer that fits in INT`},
		{"k string, a int = :key,f:a#b", "k|1.5", "not an integer"},
		{"k string, a double = :key,f:a", "k|1,5", "not a number"},
		{"k string, a date = :key,f:a", "k|2023-02-29", "not a date"},
		{"k string, a boolean = :key,f:a", "k|yes", "not true or false"},
		{"k string, a int = :key,f:a", "k|1.5", "not an integer"},
		{"k string, a timestamp = :key,f:a", "k|2024-02-10 14:41:33+01", "not a time"},
		{"k string, a int = :key,f:a#s:s", "", "only a MAP"},
		{":key,f:a#s:s", "", "wrong number of options"},
		{"k string, a timestamp = :key,f:a = TBLPROPERTIES ('timestamp.formats'='millis')", "", `"timestamp.formats"`},
		{"k string, a int = :key,f:a = TBLPROPERTIES ('quoteChar'='~')", "", `"quoteChar"`},
		{"k string, a int = :key,f:a = ROW FORMAT DELIMITED LINES TERMINATED BY ';'", "", `"line.delim"`},
		{"k string, a int = :key,f:a = ; ALTER TABLE T SET TBLPROPERTIES ('a'='b')", "", "t.ddl:3: ALTER TABLE"},
		{":key,f:", "k|a:1", "not a key and a value"},
		{":key,f:", "k|a\x031\x02a\x032", "a unique map key"},
		{":key,f:t_.*", "k|a\x031", "starts with the mapping's prefix"},
	} {
		if _, _, err := importRow(t, c[0], c[1]); err == nil || !strings.Contains(diag.Render(err), c[2]) {
			t.Errorf("importRow(%q) returned error %v, expected %q", c[0], err, c[2])
		}
	}
}

func TestReadExpressions(t *testing.T) {
	m, host, err := importRow(t, "k int, a decimal(4,2), b bigint, c boolean, d int, m map<string,int>, t timestamp = "+
		":key#b,f:a,f:b#b,f:c,f:d,g:x.*#s:b,:timestamp",
		"7|1.50|9007199254740993|FALSE||x1\x035|2024-01-02 03:04:10")
	if err != nil {
		t.Fatal(err)
	}
	for expected, expression := range map[string]func(int) string{
		`7 1.5 9007199254740993 false null {"x1":5} "2024-01-02 03:04:10"`:          m.GenerateValueExpression,
		`7 "1.50" 9007199254740993 "FALSE" null "{\"x1\":5}" "2024-01-02 03:04:10"`: m.GenerateDisplayExpression,
	} {
		script := Prelude + "function map(row)\n"
		for i := range m.ListFieldNames() {
			script += "emit((" + expression(i) + "))\n"
		}
		host.emitted = nil
		err := startScript(t, script+"end", host).Map(&lua.Row{Record: &host.row})
		if actual := strings.Join(host.emitted, " "); err != nil || actual != expected {
			t.Errorf("Map emitted %s, error %v; expected %s", actual, err, expected)
		}
	}
}

const sampleDDL = "\uFEFFUSE Shop; DROP TABLE IF EXISTS x; -- it's gone\n" +
	"CREATE TABLE staged (a int);\n" +
	"create external\u00A0table if not exists `Order``s` (\n" +
	"  `id` string COMMENT 'a, b); -- \\' c', /* , d int */\n" +
	"  `Unit Price` decimal(9, 2) NOT NULL DISABLE,\n" +
	"  tags MAP<varchar(9), double precision>, PRIMARY KEY (id) DISABLE NOVALIDATE)\n" +
	"COMMENT \"tblproperties\" ROW FORMAT DELIMITED FIELDS TERMINATED BY '\\001'\n" +
	"STORED BY 'org.apache.hadoop.hive.hbase.HBaseStorageHandler'\n" +
	"WITH SERDEPROPERTIES (\"hbase.columns.mapping\" = ':key,'\n 'd:price,\n t:', 'serialization.format'='1');"

func TestGenerateScriptFromDDL(t *testing.T) {
	m, err := ParseHive("t.ddl", sampleDDL)
	if err != nil {
		t.Fatal(err)
	}
	const expected = `local typed = require "typed"

input = {
  format = "tsv",
  separator = "\001",
  null = "\\N",
  columns = { "id", "Unit Price", "tags" },
}

output = { table = "shop.order` + "`" + `s", families = { d = {}, t = {} } }

function map(row)
  local key = row.id
  put(key, "d", { price = typed.text.decimal(row["Unit Price"], "Unit Price") })
  put(key, "t", typed.cells(row.tags, "tags", {
    between = "\002",
    within = "\003",
    null = "\\N",
    value = typed.text.double,
  }))
end
`
	if actual, err := m.GenerateScript(stdlib.Input{}, []string{""}); err != nil || actual != expected {
		t.Errorf("GenerateScript returned error %v and script:\n%s\nexpected:\n%s", err, actual, expected)
	}
}

// Every mapping that parses must generate a script that compiles.
func FuzzMappings(f *testing.F) {
	f.Add(sampleDDL)
	f.Add("HBASE_ROW_KEY,f:a,HBASE_TS_KEY")
	f.Add(":key#b, f:a#int, g:x.*#s:b h:*")
	f.Fuzz(func(t *testing.T, text string) {
		m, err := ParseHive("t.ddl", text)
		if err != nil {
			m, err = Parse(text)
		}
		if err != nil {
			return
		}
		if script, err := m.GenerateScript(stdlib.Input{}, nil); err == nil {
			if _, err := stdlib.Compile(stdlib.Config{Name: "import", Source: script}); err != nil {
				t.Fatalf("Compile returned error %v for script:\n%s", err, script)
			}
		}
	})
}
