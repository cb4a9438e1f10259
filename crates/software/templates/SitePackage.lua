-- Written by `hpcsite software apply`. It records loads, and warns of deprecated modules.
local hook = require("Hook")
local HERE, LOADS = @HERE@, @LOADS@
local loaded = {}

local function record()
  local function variable(name)
    local value = os.getenv(name)
    return value ~= "" and value or nil
  end
  local array, task = variable("SLURM_ARRAY_JOB_ID"), variable("SLURM_ARRAY_TASK_ID")
  local job = array and task and array .. "_" .. task or variable("SLURM_JOB_ID")
  local random = io.open("/proc/sys/kernel/random/uuid")
  local file = io.open(LOADS .. "/load-" .. random:read("*l"), "w")
  random:close()
  file:write(job or "-", " ", table.concat(loaded, ":"), " ", variable("HPCSITE_IMAGES") or "-", "\n")
  file:close()
end

local function warn()
  local messages = {}
  for line in io.lines(HERE .. "/deprecated") do
    local module, message = line:match("^([^\t]*)\t(.*)")
    messages[module] = message
  end
  for _, module in ipairs(loaded) do
    local message = messages[module] or messages[module:match("^(.*)/") or module]
    if message then
      io.stderr:write("warning: ", module, " is deprecated: ", message, "\n")
    end
  end
end

local hooks = { load = {}, finalize = {} }

hooks.load[1] = function(module)
  if mode() == "load" then
    loaded[#loaded + 1] = module.modFullName
  end
end

-- Whatever goes wrong here, the load stands.
hooks.finalize[1] = function()
  if #loaded > 0 then
    pcall(record)
    pcall(warn)
  end
end

-- Lmod reads one SitePackage.lua and keeps one function for each hook, so the site's own goes with these.
local register = hook.register
hook.register = function(name, action, ...)
  if hooks[name] then
    table.insert(hooks[name], action)
  else
    register(name, action, ...)
  end
end
for pattern in package.path:gmatch("[^;]+") do
  local path = pattern:gsub("%?", "SitePackage")
  if path:sub(1, #HERE + 1) ~= HERE .. "/" and isFile(path) then
    dofile(path)
    break
  end
end
hook.register = register

for name, actions in pairs(hooks) do
  register(name, function(...)
    for _, action in ipairs(actions) do
      action(...)
    end
  end)
end
