#!/bin/bash
# Lints every tracked Python and shell script. The argument is the folder with ruff and mypy.
set -euo pipefail
tools=$1

mapfile -t python < <(git ls-files '*.py')
"$tools/ruff" check --no-cache --config xtask/files/ruff.toml "${python[@]}"
"$tools/ruff" format --no-cache --config xtask/files/ruff.toml --diff "${python[@]}"
"$tools/mypy" --config-file xtask/files/mypy.ini "${python[@]}"

mapfile -t shell < <(git ls-files '*.sh' '*.sbatch' .ci/run)
shellcheck "${shell[@]}"
