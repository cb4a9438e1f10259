<?xml version="1.0"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
<object type="Package" cpuset="0x0000000f">
<object type="NUMANode" os_index="0" cpuset="0x0000000f"/>
<object type="Core" cpuset="0x00000003"/>
<object type="PU" cpuset="0x0000000c"/>
<object type="PCIDev" pci_busid="0000:03:00.0" pci_type="0302 [10de:1db4]"><info name="GPUModel" value="v"/></object>
<object type="PCIDev" pci_busid="0000:04:00.0" pci_type="0207 [15b3:1017]"><object type="OSDev" name="mlx5_0" osdev_type="3"/></object>
</object>
<!-- The variables of a task on this node:
SLURM_JOB_ID=7
SLURM_STEP_ID=0
SLURM_GTIDS=0,1
SLURM_LOCALID=1
SLURM_CPUS_PER_TASK=2
SLURM_CPU_BIND_LIST=0x3,0xf
SLURM_STEP_GPUS=0
CUDA_VISIBLE_DEVICES=0,GPU-1
MPI_LOCALRANKID=0
MPI_LOCALNRANKS=x
-->
</topology>
