#!/bin/bash
# A tree that hpcsite did not make: a hierarchy in Lua and Tcl, with a broken file.
set -eu
tree=$PWD/old
mkdir -p "$tree"/{core/{gcc,bad},gcc-12/openmpi,mpi/gromacs,gmx/bin}
cat >"$tree/core/gcc/12.2.lua" <<LUA
local major = "12"
whatis("Description: The GNU compilers")
prepend_path("MODULEPATH", pathJoin("$tree", myModuleName() .. "-" .. major))
LUA
cat >"$tree/gcc-12/openmpi/4.1" <<TCL
#%Module
set root $tree
module-whatis "A library for passing messages"
module use [file join \$root mpi]
TCL
cat >"$tree/mpi/gromacs/2024.1.lua" <<LUA
whatis([[Description: Molecular dynamics]])
prepend_path("PATH", "$tree/gmx/bin")
LUA
echo 'whatis("never closed)' >"$tree/core/bad/1.lua"
printf '#!/bin/sh\necho gmx runs\n' >"$tree/gmx/bin/gmx"
chmod +x "$tree/gmx/bin/gmx"
