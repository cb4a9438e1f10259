#!/bin/bash
# Small packages with their sources and easyconfigs, and one that is installed by hand.
set -eu
mkdir -p recipes by-hand/bin
printf '#!/bin/sh\necho made by hand\n' >by-hand/bin/handy
chmod +x by-hand/bin/handy
cd recipes

# Takes a name, a version, a dependency or nothing, and the command that installs it.
recipe() {
    cat >"$1-$2.eb" <<RECIPE
easyblock = 'Binary'
name = '$1'
version = '$2'
homepage = 'https://example.org'
description = 'A small package that greets'
toolchain = SYSTEM
sources = [{'filename': '$1.c', 'extract_cmd': 'cp %s .'}]
dependencies = [(other, '1.0') for other in '$3'.split()]
install_cmd = 'mkdir -p %(installdir)s/{bin,lib} && $4'
sanity_check_paths = {'files': [], 'dirs': [('bin', 'lib')]}
RECIPE
}

echo 'const char *greeting(void) { return "Hello"; }' >greet.c
cat >hello.c <<'SOURCE'
#include <stdio.h>
const char *greeting(void);
int main(void) { printf("%s %.1f\n", greeting(), VERSION); }
SOURCE
printf 'int main(void) {\n    return missing;\n}\n' >broken.c
echo 'int main(void) { return 3; }' | tee sickly.c slow.c needy.c >late.c

recipe greet 1.0 '' 'gcc -shared -fPIC -o %(installdir)s/lib/libgreet.so greet.c'
for version in 1.0 2.0; do
    recipe hello $version greet 'gcc -DVERSION=%(version)s -o %(installdir)s/bin/hello hello.c -lgreet'
done
compile='gcc -o %(installdir)s/bin/%(name)s %(name)s.c'
recipe broken 1.0 '' "$compile"
recipe needy 1.0 broken "$compile"
recipe sickly 1.0 '' "$compile"
recipe late 1.0 greet "$compile"
recipe slow 1.0 '' "$compile && { [ -e $PWD/../started ] || { touch $PWD/../started; sleep 300; }; }"
