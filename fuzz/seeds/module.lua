--[==[ A remark ]==]
local root <const> = pathJoin("/opt", myModuleName(), myModuleVersion())
local both = root .. root
help([[A tool.]], both)
whatis("Description: \65\z  tool\n" .. (os.getenv("ROOT") or 'none'))
if not isloaded("gcc") then prereq("mpi") elseif #both > 1.5e3 then goto done else end
for key, value in pairs({a = 1, [2] = -2; "c"}) do setenv(key, value) end
local function twice(...) return ... end
repeat both = both .. both until true
prepend_path{"PATH", both .. "/bin:/opt/bin", priority = 10}
extensions("a/1, b/2")
module_version("tool/1.0", "default")
::done::
