local testing = require "testing"

testing.test("a line becomes six cells, and the city keeps its space", function()
  local result = testing.run("behavior.lua", { text = "1004 31877 104556 view 17 2024-03-02 Buenos Aires\n" })
  testing.equal(result.cells, {
    ["1004"] = {
      ["info:user"] = "31877", ["info:item"] = "104556", ["info:behavior"] = "view",
      ["info:category"] = "17", ["info:day"] = "2024-03-02", ["info:city"] = "Buenos Aires",
    },
  })
end)
