#!/bin/bash
# Lints every tracked Python, JavaScript and shell script. The arguments are the folder with ruff
# and mypy, and biome.
set -euo pipefail
tools=$1
biome=$2

mapfile -t python < <(git ls-files '*.py')
"$tools/ruff" check --no-cache --config xtask/files/ruff.toml "${python[@]}"
"$tools/ruff" format --no-cache --config xtask/files/ruff.toml --diff "${python[@]}"
"$tools/mypy" --config-file xtask/files/mypy.ini "${python[@]}"

mapfile -t javascript < <(git ls-files '*.js' '*.mjs' '*.cjs')
# biome takes every file for a module, and the portal's is a classic script.
"$biome" lint --error-on-warnings --skip=noRedundantUseStrict "${javascript[@]}"

mapfile -t shell < <(git ls-files '*.sh' '*.sbatch' .ci/run 'packaging/ocf/*')
shellcheck "${shell[@]}"
