#!/bin/bash
# Makes a signed RPM repository, in ./rpms, of a tiny system whose one program has the version $1.
set -euo pipefail

package() {
    cat > "$1.spec" << SPEC
Name: $1
Version: $2
Release: 1
Summary: $1
License: MIT
AutoReqProv: no
%description
%install
cd %{buildroot}
$3
%files
$4
SPEC
    rpmbuild --quiet -bb -D "_topdir $PWD/rpmbuild" -D "_rpmdir $PWD/rpms" -D '__os_install_post %{nil}' \
        -D '_build_id_links none' "$1.spec"
}

package setup 1 'mkdir etc; echo root:x:0:0::/root:/bin/sh > etc/passwd; echo root:x:0: > etc/group' '/etc/*'
package shell "$1" 'mkdir bin; cp /usr/bin/busybox bin/sh' /bin/sh
export GNUPGHOME=$PWD/gnupg
trap 'gpgconf --kill gpg-agent' EXIT
if [ ! -e key.asc ]; then
    mkdir -m 700 gnupg
    gpg --batch --quiet --passphrase '' --quick-generate-key lab rsa2048 sign
    gpg --export --armor lab > key.asc
fi
rpmsign --addsign -D '_gpg_name lab' -D '__gpg /usr/bin/gpg' rpms/*/*.rpm > /dev/null
createrepo_c --quiet rpms
