-- A constructor keeps all of 30,000 items, whether they are constants or not.
local codes = loadstring("return {" .. ("1,"):rep(30000) .. "}")()
print(#codes, codes[25551], codes[30000])
local sums = loadstring("local n = ... return {" .. ("n + 1, "):rep(30000) .. "last = n, ...}")(4, 9)
print(#sums, sums[25551], sums[30002], sums.last)
-- Named fields after exactly 50 items do not repeat them.
local t = loadstring("local function id(...) return ... end return {" .. ("7, "):rep(49) .. "50, a = 1, b = id(2, 3) }")()
print(#t, t[1], t[50], t[51], t.a, t.b)
