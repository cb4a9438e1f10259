# shellcheck shell=bash
# Takes a module and its test. A test that waits for ever fails too.
modulepath=$MODULEPATH
module --quiet --force purge
export MODULEPATH=$modulepath
module load "$1" || exit
exec timeout 1800 bash -e -o pipefail -c "$2"
