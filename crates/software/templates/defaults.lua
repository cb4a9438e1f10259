-- Written by `hpcsite software apply`.
local by_target = {
@TYPED@}
local defaults = by_target[os.getenv("HPCSITE_TARGET") or ""] or @USUAL@
for at = 1, #defaults do
  module_version(defaults[at], "default")
end
