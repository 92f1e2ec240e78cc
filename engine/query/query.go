package query

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/hferry/hferry/engine/codegen/importscript"
	"github.com/hferry/hferry/engine/codegen/luatext"
	"github.com/hferry/hferry/lua/diag"
)

// A Query selects rows and fields. It is compiled to a script that emits once for each matching row.
type Query struct {
	Where  string
	Select []string
	Hive   *importscript.Mapping // supplies the names and types of a table's columns
}

var identifierPattern = regexp.MustCompile(`[A-Za-z_]\w*`)

// whereTemplate is formatted with the locals, the expression and the arguments of emit. An undefined name is an
// error, because a nil would exclude every row.
const whereTemplate = `local bytes, hash, json, re = require "bytes", require "hash", require "json", require "re"
local rowkey, text, time = require "rowkey", require "text", require "time"
setmetatable(_G, { __index = function(_, name)
  if name ~= "input" and name ~= "output" then
    error("unknown name '" .. name .. "'\n  fix: write row.NAME or row[\"family:qualifier\"], or a column of --hive", 2)
  end
end })
local function where(row)
%s  return (
    %s
  )
end
function map(row)
  local ok, result = pcall(where, row)
  if ok then
    if result then emit(%s) end
  elseif not (result:find("attempt to compare nil") or result:find("attempt to compare %%a+ with nil")
      or result:find("attempt to compare two nil") or result:find("got nil")
      or result:find("a nil value") and not result:find("attempt to call")) then
    error(result, 0)
  end
end
`

func (q *Query) generateScript() (string, error) {
	fields := make([]string, len(q.Select))
	for i, name := range q.Select {
		name = strings.TrimSpace(name)
		fields[i] = luatext.FormatIndex("row", name)
		if column := q.findHiveColumn(name); column >= 0 {
			fields[i] = q.Hive.GenerateDisplayExpression(column)
		} else if q.Hive != nil && name != "key" && !strings.Contains(name, ":") {
			return "", diag.Errorf("--select: the Hive table has no column %q", name).
				WithHint("use one of %s", strings.Join(q.Hive.ListFieldNames(), ", "))
		}
	}
	emitted := "true"
	if len(fields) > 0 {
		emitted = strings.Join(fields, ", ")
	}
	if q.Where == "" {
		return fmt.Sprintf("%sfunction map(row)\n  emit(%s)\nend\n", importscript.Prelude, emitted), nil
	}
	var locals strings.Builder
	for _, name := range slices.Compact(slices.Sorted(slices.Values(identifierPattern.FindAllString(q.Where, -1)))) {
		if column := q.findHiveColumn(name); column >= 0 && luatext.IsIdentifier(name) && name != "row" {
			fmt.Fprintf(&locals, "  local %s = %s\n", name, q.Hive.GenerateValueExpression(column))
		}
	}
	return importscript.Prelude + fmt.Sprintf(whereTemplate, &locals, q.Where, emitted), nil
}

func (q *Query) wrapScriptError(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	flag := "--where"
	if q.Where == "" {
		flag = "--select"
	} else if len(q.Select) > 0 {
		flag = "--where or --select"
	}
	return diag.Wrap(err).WithLocation("%s", flag)
}

func (q *Query) findHiveColumn(name string) int {
	if q.Hive == nil {
		return -1
	}
	return slices.IndexFunc(
		q.Hive.ListFieldNames(),
		func(column string) bool { return strings.EqualFold(column, name) },
	)
}
