package main

import "testing"

func TestYARNTasksGetSchemaFiles(t *testing.T) {
	f := newYARNFixture(t, false).useFakeMapred()
	f.writeFile(f.hdfs+"/in/0.csv", "id\n150\n")
	localSchema := f.writeFile("id.avsc", `"long"`)
	// The descriptor set of "message M { optional int64 id = 1; }", which only map loads.
	f.writeFile(f.hdfs+"/m.desc", "\n\x14\n\x01a\"\x0f\n\x01M\x12\x0a\n\x02id\x18\x01 \x01(\x03")
	script := f.writeFile("encode.lua", `
		local bytes, protobuf = require "bytes", require "protobuf"
		local id = require("avro").load("`+localSchema+`")
		function map(row)
			local message = protobuf.load("`+f.hdfs+`/m.desc", "M")
			put(row.id, "a:cell", bytes.hex(id:encode(row.id)) .. "/" .. bytes.hex(message:encode(row)))
		end`)
	f.expectExit(0, f.addYARNFlags("run", script, f.hdfs+"/in", "--out", f.hdfs+"/out")...)
	f.expectContains(f.expectExit(0, "scan", "hfiles:"+f.hdfs+"/out"), "ac02/089601")
}
