#!/bin/bash
# In a mount namespace of its own: checks a node that has a FUSE file system whose server never answers.
set -eu
mkdir -p dead
exec 3<>/dev/fuse
mount --internal-only -t fuse -o fd=3,rootmode=40000,user_id=0,group_id=0 dead "$PWD/dead"
sed "s|^\[health\]|&\nmounts = '$PWD/dead'|" ../home/site.toml >dead.toml
hpcsite --site dead.toml node check --node storm-c01 --json 3<&-
