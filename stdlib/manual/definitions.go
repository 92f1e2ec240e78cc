package manual

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hferry/hferry/stdlib"
)

// Definitions returns annotations for the Lua language server, by file name. The server needs a file for each name that
// can be required, and already knows Lua's own libraries.
func (m *Manual) Definitions() map[string]string {
	files := map[string]string{}
	addFile := func(name, text string) {
		files["hferry."+name+".d.lua"] = "---@meta " + name + "\n-- Written by: hferry doc --definitions\n\n" + text
	}
	var globals strings.Builder
	for _, module := range m.modules {
		switch {
		case module.Name == "":
			writeMembers(&globals, module)
		case !module.Global:
			var out strings.Builder
			fmt.Fprintf(
				&out,
				"%s---@class hferry.%s\nlocal %[2]s = {}\n\n",
				indentLines("--- ", module.Doc),
				module.Name,
			)
			writeMembers(&out, module)
			addFile(module.Name, out.String()+"return "+module.Name+"\n")
		}
	}
	addFile("globals", globals.String())
	for _, library := range m.libraries {
		addFile(library.name, library.source)
	}
	return files
}

// luaBuiltinNames lists the globals of Lua 5.1. Redefining them would override the language server's type inference.
var luaBuiltinNames = strings.Fields(
	`_G _VERSION assert collectgarbage error getfenv getmetatable ipairs load loadstring next pairs
	pcall print rawequal rawget rawset require select setfenv setmetatable tonumber tostring type unpack xpcall`,
)

func writeMembers(out *strings.Builder, module *stdlib.Module) {
	for _, function := range module.Funcs {
		if !slices.Contains(luaBuiltinNames, function.Name) {
			writeFunction(out, function)
		}
	}
	for _, c := range module.Constants {
		if !slices.Contains(luaBuiltinNames, c.Name) {
			fmt.Fprintf(out, "%s---@type %s\n%s = nil\n\n", indentLines("--- ", c.Doc), c.Type, c.Name)
		}
	}
}

func writeFunction(out *strings.Builder, function stdlib.Func) {
	out.WriteString(indentLines("--- ", function.Doc+"\n```lua\n"+formatExamples(function)+"```"))
	names := make([]string, len(function.Params))
	for i, param := range function.Params {
		names[i] = param.Name
		fmt.Fprintf(out, "---@param %s %s\n", formatParamName(param), param.Type)
	}
	for _, result := range function.Returns {
		typeName := string(result.Type)
		if strings.HasPrefix(typeName, "fun(") {
			typeName = "(" + typeName + ")"
		}
		if result.Optional {
			typeName += "|nil"
		}
		fmt.Fprintf(out, "---@return %s %s\n", typeName, result.Name)
	}
	fmt.Fprintf(out, "function %s(%s) end\n\n", function.Name, strings.Join(names, ", "))
}
