#!/bin/bash
# build.sh BINARY FOLDER, from the repository's root: a tarball, a .deb and an .rpm of BINARY.
set -euo pipefail
umask 022
binary=$1 out=$2
version=$("$binary" --version | cut -d' ' -f2)
tree=$(mktemp -d)
trap 'rm -rf "$tree"' EXIT
chmod 755 "$tree"
usr=$tree/usr share=$tree/usr/share doc=$tree/usr/share/doc/hpcsite

install -Ds "$binary" "$usr/bin/hpcsite"
install -D -t "$usr/lib/ocf/resource.d/hpcsite" packaging/ocf/centre
install -Dm 644 -t "$usr/lib/systemd/system" packaging/systemd/*
mkdir -p "$out" "$doc" "$share"/{bash-completion/completions,fish/vendor_completions.d,zsh/site-functions,man/man1}
"$binary" completions bash > "$share/bash-completion/completions/hpcsite"
"$binary" completions fish > "$share/fish/vendor_completions.d/hpcsite.fish"
"$binary" completions zsh > "$share/zsh/site-functions/_hpcsite"
"$binary" man "$share/man/man1" > /dev/null
gzip -9n "$share"/man/man1/*
cp -r ./*.md LICENSE-* docs examples schema "$doc"
cp "$NOTICES" "$doc/THIRD-PARTY"

# The newest version of glibc that it has a symbol of.
glibc=$(objdump -T "$binary" | grep -o 'GLIBC_2\.[0-9]*' | sort -uV | tail -n 1 | cut -d_ -f2)
fill() {
    sed "s|{version}|$version|; s|{architecture}|$(dpkg --print-architecture)|; s|{glibc}|$glibc|
         s|{kib}|$(du -sk "$usr" | cut -f1)|; s|{tree}|$tree|" "$1"
}

name=hpcsite-$version-$(uname -m)
tar -C "$tree" --owner=0 --group=0 --sort=name --transform "s|^usr|$name|" -czf "$out/$name.tar.gz" usr

mkdir "$tree/DEBIAN"
fill packaging/control.in > "$tree/DEBIAN/control"
dpkg-deb --root-owner-group -Zgzip --build "$tree" "$out" > /dev/null

fill packaging/hpcsite.spec.in > "$tree/spec"
rpmbuild --quiet -bb -D "_topdir $tree/rpm" -D "_dbpath $tree/rpmdb" -D "_rpmdir $out" -D '_binary_payload w6.gzdio' \
    -D '_build_name_fmt %%{NAME}-%%{VERSION}-%%{RELEASE}.%%{ARCH}.rpm' "$tree/spec"
