#!/bin/bash
# Writes into a folder what the kernel of a sound CS-Storm node would show: the node of
# examples/cs-storm-node.xml. It is written from the kernel's documentation, not recorded.
set -eu
mkdir -p "$1"
cd "$1"

put() { # FOLDER, then NAME=TEXT for each file
    local folder=$1 file
    shift
    [ -d "$folder" ] || mkdir -p "$folder"
    for file; do printf '%s\n' "${file#*=}" >"$folder/${file%%=*}"; done
}

# Leaves the new device's folder in $device.
plug() { # PARENT BUS SLOT CLASS VENDOR
    printf -v address '0000:%02x:%02x.0' "$2" "$3"
    device=$1/$address
    put "$device" "class=$4" "vendor=$5" "local_cpulist=$cpus" {current,max}_link_width=16 \
        {current,max}_link_speed='8.0 GT/s PCIe'
    ln -s "../../../../$device" sys/bus/pci/devices/
}

bridge() { plug "$@" 0x060400 0x10b5; }

mkdir -p dev etc tmp scratch sys/bus/pci/{devices,drivers/nvidia} sys/class/infiniband
put proc/sys/kernel hostname=storm-c01.example.org osrelease=2.6.32-504.16.2.el6.x86_64
put proc 'meminfo=MemTotal:       263700000 kB
MemAvailable:   250000000 kB' 'mounts=/dev/sda1 / ext4 rw 0 0
mds@o2ib:/scratch /scratch lustre rw 0 0' 'stat=cpu  100 0 100 800 0 0 0 0 0 0' 'loadavg=0.00 0.00 0.00 1/90 100'
put proc/1 'stat=1 (init) S 0 1 1 0 -1 4194560 0 0 0 0 0 0 0 0 20 0 1 0 1 0 100'
put etc 'fstab=mds@o2ib:/scratch /scratch lustre defaults 0 0'
put dev 'kmsg=6,1,0,-;Linux version 2.6.32'
put sys/devices/system/cpu online=0-23

gpu=0
for socket in 0 1; do
    cpus=$((socket * 12))-$((socket * 12 + 11))
    base=$((socket * 128))
    printf -v root 'sys/devices/pci0000:%02x' $base
    put sys/devices/system/node/node$socket "cpulist=$cpus"
    put sys/devices/system/edac/mc/mc$socket ce_count=0 ue_count=0
    for ((cpu = socket * 12; cpu < socket * 12 + 12; cpu++)); do
        put sys/devices/system/cpu/cpu$cpu/topology thread_siblings_list=$cpu "core_siblings_list=$cpus"
    done
    for slot in 0 1; do
        bus=$((base + 16 * slot + 1))
        bridge "$root" $base $((slot + 1))
        bridge "$device" $bus 0
        riser=$device
        for card in 0 1; do
            first=$((bus + 2 + 4 * card))
            bridge "$riser" $((bus + 1)) $card
            bridge "$device" $first 0
            switch=$device
            for half in 0 1; do
                bridge "$switch" $((first + 1)) $half
                plug "$device" $((first + 2 + half)) 0 0x030200 0x10de
                ln -s "../../../../../$device" sys/bus/pci/drivers/nvidia/
                put "proc/driver/nvidia/gpus/$address" "information=Model: Tesla K80
GPU UUID: GPU-k80-$gpu
Device Minor: $gpu"
                gpu=$((gpu + 1))
            done
        done
    done
    bridge "$root" $base 3
    plug "$device" $((base + 48)) 0 0x020700 0x15b3
    card=$device/infiniband/mlx5_$socket
    put "$card/ports/1" 'state=4: ACTIVE' 'rate=56 Gb/sec (4X FDR)' link_layer=InfiniBand
    put "$card/ports/1/counters" {symbol_error,link_downed,port_rcv_data,port_xmit_data}=0
    ln -s "../../../$card" sys/class/infiniband/
done
