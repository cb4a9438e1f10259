#!/bin/bash
# One small image, as a SIF file, as an OCI archive, and in the registry at $1.
set -eu
umoci init --layout layout
umoci new --image layout:1.0
mkdir -p files/{bin,etc,tmp}
cp /bin/busybox files/bin/
for name in sh cat; do
    ln -s busybox "files/bin/$name"
done
printf '#!/bin/sh\necho "inside $*"\n' >files/bin/inside
chmod +x files/bin/inside
touch files/etc/{passwd,group}
umoci insert --image layout:1.0 files /
umoci config --image layout:1.0 --config.entrypoint /bin/inside
skopeo --insecure-policy copy -q oci:layout:1.0 oci-archive:tool.tar
skopeo --insecure-policy copy -q --digestfile digest --dest-tls-verify=false oci:layout:1.0 "docker://$1/pulled:1.0"
chmod a+r tool.tar digest
apptainer -q build tool_1.0.sif files
