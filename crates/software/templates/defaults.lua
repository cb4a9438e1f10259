-- Written by `hpcsite software apply`.
local defaults = @USUAL@
local by_target = {
@TYPED@}
for name, module in pairs(by_target[os.getenv("HPCSITE_TARGET") or ""] or {}) do
  defaults[name] = module
end
for _, module in pairs(defaults) do
  module_version(module, "default")
end
