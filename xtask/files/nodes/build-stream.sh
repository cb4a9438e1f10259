#!/bin/bash
# Builds STREAM in the working folder, from Debian's source of HPC Challenge, as STREAM's notes
# advise. The lists of source packages stay in this folder, and the host's are left alone.
set -euo pipefail
files=$(dirname "$0")
mkdir -p parts lists/partial
cat /etc/apt/sources.list /etc/apt/sources.list.d/*.list 2>/dev/null | sed -n 's/^deb /deb-src /p' >parts/all.list || true
for file in /etc/apt/sources.list.d/*.sources; do
    [ ! -e "$file" ] || sed 's/^Types:.*/Types: deb-src/' "$file" >"parts/${file##*/}"
done
apt=(apt-get -qq -o "Dir::Etc::SourceParts=$PWD/parts" -o Dir::Etc::SourceList=/dev/null -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD")
"${apt[@]}" update || true
"${apt[@]}" source --download-only --tar-only hpcc
tar xf hpcc_*.orig.tar.gz
mpicc.mpich -O3 -march=native -fopenmp -I "$files" -o stream hpcc-*/STREAM/stream.c "$files/stream-main.c" -lm
