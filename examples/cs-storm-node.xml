<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
  <object type="Machine" os_index="0" cpuset="0x00ffffff" complete_cpuset="0x00ffffff" nodeset="0x00000003" complete_nodeset="0x00000003" allowed_cpuset="0x00ffffff" allowed_nodeset="0x00000003">
    <object type="Package" os_index="0" cpuset="0x00000fff" complete_cpuset="0x00000fff" nodeset="0x00000001" complete_nodeset="0x00000001">
      <object type="NUMANode" os_index="0" cpuset="0x00000fff" complete_cpuset="0x00000fff" nodeset="0x00000001" complete_nodeset="0x00000001" local_memory="137438953472"/>
      <object type="Core" os_index="0" cpuset="0x00000001" complete_cpuset="0x00000001" nodeset="0x00000001" complete_nodeset="0x00000001"><object type="PU" os_index="0" cpuset="0x00000001" complete_cpuset="0x00000001" nodeset="0x00000001" complete_nodeset="0x00000001"/></object>
      <object type="Core" os_index="1" cpuset="0x00000002" complete_cpuset="0x00000002" nodeset="0x00000001" complete_nodeset="0x00000001"><object type="PU" os_index="1" cpuset="0x00000002" complete_cpuset="0x00000002" nodeset="0x00000001" complete_nodeset="0x00000001"/></object>
      <object type="Core" os_index="2" cpuset="0x00000004" complete_cpuset="0x00000004" nodeset="0x00000001" complete_nodeset="0x00000001"><object type="PU" os_index="2" cpuset="0x00000004" complete_cpuset="0x00000004" nodeset="0x00000001" complete_nodeset="0x00000001"/></object>
      <object type="Core" os_index="3" cpuset="0x00000008" complete_cpuset="0x00000008" nodeset="0x00000001" complete_nodeset="0x00000001"><object type="PU" os_index="3" cpuset="0x00000008" complete_cpuset="0x00000008" nodeset="0x00000001" complete_nodeset="0x00000001"/></object>
      <object type="Core" os_index="4" cpuset="0x00000010" complete_cpuset="0x00000010" nodeset="0x00000001" complete_nodeset="0x00000001"><object type="PU" os_index="4" cpuset="0x00000010" complete_cpuset="0x00000010" nodeset="0x00000001" complete_nodeset="0x00000001"/></object>
      <object type="Core" os_index="5" cpuset="0x00000020" complete_cpuset="0x00000020" nodeset="0x00000001" complete_nodeset="0x00000001"><object type="PU" os_index="5" cpuset="0x00000020" complete_cpuset="0x00000020" nodeset="0x00000001" complete_nodeset="0x00000001"/></object>
      <object type="Core" os_index="6" cpuset="0x00000040" complete_cpuset="0x00000040" nodeset="0x00000001" complete_nodeset="0x00000001"><object type="PU" os_index="6" cpuset="0x00000040" complete_cpuset="0x00000040" nodeset="0x00000001" complete_nodeset="0x00000001"/></object>
      <object type="Core" os_index="7" cpuset="0x00000080" complete_cpuset="0x00000080" nodeset="0x00000001" complete_nodeset="0x00000001"><object type="PU" os_index="7" cpuset="0x00000080" complete_cpuset="0x00000080" nodeset="0x00000001" complete_nodeset="0x00000001"/></object>
      <object type="Core" os_index="8" cpuset="0x00000100" complete_cpuset="0x00000100" nodeset="0x00000001" complete_nodeset="0x00000001"><object type="PU" os_index="8" cpuset="0x00000100" complete_cpuset="0x00000100" nodeset="0x00000001" complete_nodeset="0x00000001"/></object>
      <object type="Core" os_index="9" cpuset="0x00000200" complete_cpuset="0x00000200" nodeset="0x00000001" complete_nodeset="0x00000001"><object type="PU" os_index="9" cpuset="0x00000200" complete_cpuset="0x00000200" nodeset="0x00000001" complete_nodeset="0x00000001"/></object>
      <object type="Core" os_index="10" cpuset="0x00000400" complete_cpuset="0x00000400" nodeset="0x00000001" complete_nodeset="0x00000001"><object type="PU" os_index="10" cpuset="0x00000400" complete_cpuset="0x00000400" nodeset="0x00000001" complete_nodeset="0x00000001"/></object>
      <object type="Core" os_index="11" cpuset="0x00000800" complete_cpuset="0x00000800" nodeset="0x00000001" complete_nodeset="0x00000001"><object type="PU" os_index="11" cpuset="0x00000800" complete_cpuset="0x00000800" nodeset="0x00000001" complete_nodeset="0x00000001"/></object>
      <object type="Bridge" bridge_type="0-1" bridge_pci="0000:[00-30]">
        <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[01-0a]" pci_busid="0000:00:01.0" pci_type="0604 [8086:2f04] [0000:0000] 00">
          <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[02-0a]" pci_busid="0000:01:00.0" pci_type="0604 [10b5:8796] [0000:0000] 00">
            <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[03-06]" pci_busid="0000:02:00.0" pci_type="0604 [10b5:8796] [0000:0000] 00">
              <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[04-06]" pci_busid="0000:03:00.0" pci_type="0604 [10b5:8747] [0000:0000] 00">
                <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[05-05]" pci_busid="0000:04:00.0" pci_type="0604 [10b5:8747] [0000:0000] 00">
                  <object type="PCIDev" pci_busid="0000:05:00.0" pci_type="0302 [10de:102d] [10de:106c] a1"><object type="OSDev" name="nvml0" osdev_type="1"><info name="GPUModel" value="Tesla K80"/></object></object>
                </object>
                <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[06-06]" pci_busid="0000:04:01.0" pci_type="0604 [10b5:8747] [0000:0000] 00">
                  <object type="PCIDev" pci_busid="0000:06:00.0" pci_type="0302 [10de:102d] [10de:106c] a1"><object type="OSDev" name="nvml1" osdev_type="1"><info name="GPUModel" value="Tesla K80"/></object></object>
                </object>
              </object>
            </object>
            <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[07-0a]" pci_busid="0000:02:01.0" pci_type="0604 [10b5:8796] [0000:0000] 00">
              <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[08-0a]" pci_busid="0000:07:00.0" pci_type="0604 [10b5:8747] [0000:0000] 00">
                <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[09-09]" pci_busid="0000:08:00.0" pci_type="0604 [10b5:8747] [0000:0000] 00">
                  <object type="PCIDev" pci_busid="0000:09:00.0" pci_type="0302 [10de:102d] [10de:106c] a1"><object type="OSDev" name="nvml2" osdev_type="1"><info name="GPUModel" value="Tesla K80"/></object></object>
                </object>
                <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[0a-0a]" pci_busid="0000:08:01.0" pci_type="0604 [10b5:8747] [0000:0000] 00">
                  <object type="PCIDev" pci_busid="0000:0a:00.0" pci_type="0302 [10de:102d] [10de:106c] a1"><object type="OSDev" name="nvml3" osdev_type="1"><info name="GPUModel" value="Tesla K80"/></object></object>
                </object>
              </object>
            </object>
          </object>
        </object>
        <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[11-1a]" pci_busid="0000:00:02.0" pci_type="0604 [8086:2f04] [0000:0000] 00">
          <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[12-1a]" pci_busid="0000:11:00.0" pci_type="0604 [10b5:8796] [0000:0000] 00">
            <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[13-16]" pci_busid="0000:12:00.0" pci_type="0604 [10b5:8796] [0000:0000] 00">
              <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[14-16]" pci_busid="0000:13:00.0" pci_type="0604 [10b5:8747] [0000:0000] 00">
                <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[15-15]" pci_busid="0000:14:00.0" pci_type="0604 [10b5:8747] [0000:0000] 00">
                  <object type="PCIDev" pci_busid="0000:15:00.0" pci_type="0302 [10de:102d] [10de:106c] a1"><object type="OSDev" name="nvml4" osdev_type="1"><info name="GPUModel" value="Tesla K80"/></object></object>
                </object>
                <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[16-16]" pci_busid="0000:14:01.0" pci_type="0604 [10b5:8747] [0000:0000] 00">
                  <object type="PCIDev" pci_busid="0000:16:00.0" pci_type="0302 [10de:102d] [10de:106c] a1"><object type="OSDev" name="nvml5" osdev_type="1"><info name="GPUModel" value="Tesla K80"/></object></object>
                </object>
              </object>
            </object>
            <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[17-1a]" pci_busid="0000:12:01.0" pci_type="0604 [10b5:8796] [0000:0000] 00">
              <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[18-1a]" pci_busid="0000:17:00.0" pci_type="0604 [10b5:8747] [0000:0000] 00">
                <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[19-19]" pci_busid="0000:18:00.0" pci_type="0604 [10b5:8747] [0000:0000] 00">
                  <object type="PCIDev" pci_busid="0000:19:00.0" pci_type="0302 [10de:102d] [10de:106c] a1"><object type="OSDev" name="nvml6" osdev_type="1"><info name="GPUModel" value="Tesla K80"/></object></object>
                </object>
                <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[1a-1a]" pci_busid="0000:18:01.0" pci_type="0604 [10b5:8747] [0000:0000] 00">
                  <object type="PCIDev" pci_busid="0000:1a:00.0" pci_type="0302 [10de:102d] [10de:106c] a1"><object type="OSDev" name="nvml7" osdev_type="1"><info name="GPUModel" value="Tesla K80"/></object></object>
                </object>
              </object>
            </object>
          </object>
        </object>
        <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[30-30]" pci_busid="0000:00:03.0" pci_type="0604 [8086:2f04] [0000:0000] 00">
          <object type="PCIDev" pci_busid="0000:30:00.0" pci_type="0207 [15b3:1011] [15b3:0000] 00"><object type="OSDev" name="mlx5_0" osdev_type="3"/></object>
        </object>
      </object>
    </object>
    <object type="Package" os_index="1" cpuset="0x00fff000" complete_cpuset="0x00fff000" nodeset="0x00000002" complete_nodeset="0x00000002">
      <object type="NUMANode" os_index="1" cpuset="0x00fff000" complete_cpuset="0x00fff000" nodeset="0x00000002" complete_nodeset="0x00000002" local_memory="137438953472"/>
      <object type="Core" os_index="0" cpuset="0x00001000" complete_cpuset="0x00001000" nodeset="0x00000002" complete_nodeset="0x00000002"><object type="PU" os_index="12" cpuset="0x00001000" complete_cpuset="0x00001000" nodeset="0x00000002" complete_nodeset="0x00000002"/></object>
      <object type="Core" os_index="1" cpuset="0x00002000" complete_cpuset="0x00002000" nodeset="0x00000002" complete_nodeset="0x00000002"><object type="PU" os_index="13" cpuset="0x00002000" complete_cpuset="0x00002000" nodeset="0x00000002" complete_nodeset="0x00000002"/></object>
      <object type="Core" os_index="2" cpuset="0x00004000" complete_cpuset="0x00004000" nodeset="0x00000002" complete_nodeset="0x00000002"><object type="PU" os_index="14" cpuset="0x00004000" complete_cpuset="0x00004000" nodeset="0x00000002" complete_nodeset="0x00000002"/></object>
      <object type="Core" os_index="3" cpuset="0x00008000" complete_cpuset="0x00008000" nodeset="0x00000002" complete_nodeset="0x00000002"><object type="PU" os_index="15" cpuset="0x00008000" complete_cpuset="0x00008000" nodeset="0x00000002" complete_nodeset="0x00000002"/></object>
      <object type="Core" os_index="4" cpuset="0x00010000" complete_cpuset="0x00010000" nodeset="0x00000002" complete_nodeset="0x00000002"><object type="PU" os_index="16" cpuset="0x00010000" complete_cpuset="0x00010000" nodeset="0x00000002" complete_nodeset="0x00000002"/></object>
      <object type="Core" os_index="5" cpuset="0x00020000" complete_cpuset="0x00020000" nodeset="0x00000002" complete_nodeset="0x00000002"><object type="PU" os_index="17" cpuset="0x00020000" complete_cpuset="0x00020000" nodeset="0x00000002" complete_nodeset="0x00000002"/></object>
      <object type="Core" os_index="6" cpuset="0x00040000" complete_cpuset="0x00040000" nodeset="0x00000002" complete_nodeset="0x00000002"><object type="PU" os_index="18" cpuset="0x00040000" complete_cpuset="0x00040000" nodeset="0x00000002" complete_nodeset="0x00000002"/></object>
      <object type="Core" os_index="7" cpuset="0x00080000" complete_cpuset="0x00080000" nodeset="0x00000002" complete_nodeset="0x00000002"><object type="PU" os_index="19" cpuset="0x00080000" complete_cpuset="0x00080000" nodeset="0x00000002" complete_nodeset="0x00000002"/></object>
      <object type="Core" os_index="8" cpuset="0x00100000" complete_cpuset="0x00100000" nodeset="0x00000002" complete_nodeset="0x00000002"><object type="PU" os_index="20" cpuset="0x00100000" complete_cpuset="0x00100000" nodeset="0x00000002" complete_nodeset="0x00000002"/></object>
      <object type="Core" os_index="9" cpuset="0x00200000" complete_cpuset="0x00200000" nodeset="0x00000002" complete_nodeset="0x00000002"><object type="PU" os_index="21" cpuset="0x00200000" complete_cpuset="0x00200000" nodeset="0x00000002" complete_nodeset="0x00000002"/></object>
      <object type="Core" os_index="10" cpuset="0x00400000" complete_cpuset="0x00400000" nodeset="0x00000002" complete_nodeset="0x00000002"><object type="PU" os_index="22" cpuset="0x00400000" complete_cpuset="0x00400000" nodeset="0x00000002" complete_nodeset="0x00000002"/></object>
      <object type="Core" os_index="11" cpuset="0x00800000" complete_cpuset="0x00800000" nodeset="0x00000002" complete_nodeset="0x00000002"><object type="PU" os_index="23" cpuset="0x00800000" complete_cpuset="0x00800000" nodeset="0x00000002" complete_nodeset="0x00000002"/></object>
      <object type="Bridge" bridge_type="0-1" bridge_pci="0000:[80-b0]">
        <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[81-8a]" pci_busid="0000:80:01.0" pci_type="0604 [8086:2f04] [0000:0000] 00">
          <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[82-8a]" pci_busid="0000:81:00.0" pci_type="0604 [10b5:8796] [0000:0000] 00">
            <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[83-86]" pci_busid="0000:82:00.0" pci_type="0604 [10b5:8796] [0000:0000] 00">
              <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[84-86]" pci_busid="0000:83:00.0" pci_type="0604 [10b5:8747] [0000:0000] 00">
                <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[85-85]" pci_busid="0000:84:00.0" pci_type="0604 [10b5:8747] [0000:0000] 00">
                  <object type="PCIDev" pci_busid="0000:85:00.0" pci_type="0302 [10de:102d] [10de:106c] a1"><object type="OSDev" name="nvml8" osdev_type="1"><info name="GPUModel" value="Tesla K80"/></object></object>
                </object>
                <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[86-86]" pci_busid="0000:84:01.0" pci_type="0604 [10b5:8747] [0000:0000] 00">
                  <object type="PCIDev" pci_busid="0000:86:00.0" pci_type="0302 [10de:102d] [10de:106c] a1"><object type="OSDev" name="nvml9" osdev_type="1"><info name="GPUModel" value="Tesla K80"/></object></object>
                </object>
              </object>
            </object>
            <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[87-8a]" pci_busid="0000:82:01.0" pci_type="0604 [10b5:8796] [0000:0000] 00">
              <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[88-8a]" pci_busid="0000:87:00.0" pci_type="0604 [10b5:8747] [0000:0000] 00">
                <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[89-89]" pci_busid="0000:88:00.0" pci_type="0604 [10b5:8747] [0000:0000] 00">
                  <object type="PCIDev" pci_busid="0000:89:00.0" pci_type="0302 [10de:102d] [10de:106c] a1"><object type="OSDev" name="nvml10" osdev_type="1"><info name="GPUModel" value="Tesla K80"/></object></object>
                </object>
                <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[8a-8a]" pci_busid="0000:88:01.0" pci_type="0604 [10b5:8747] [0000:0000] 00">
                  <object type="PCIDev" pci_busid="0000:8a:00.0" pci_type="0302 [10de:102d] [10de:106c] a1"><object type="OSDev" name="nvml11" osdev_type="1"><info name="GPUModel" value="Tesla K80"/></object></object>
                </object>
              </object>
            </object>
          </object>
        </object>
        <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[91-9a]" pci_busid="0000:80:02.0" pci_type="0604 [8086:2f04] [0000:0000] 00">
          <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[92-9a]" pci_busid="0000:91:00.0" pci_type="0604 [10b5:8796] [0000:0000] 00">
            <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[93-96]" pci_busid="0000:92:00.0" pci_type="0604 [10b5:8796] [0000:0000] 00">
              <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[94-96]" pci_busid="0000:93:00.0" pci_type="0604 [10b5:8747] [0000:0000] 00">
                <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[95-95]" pci_busid="0000:94:00.0" pci_type="0604 [10b5:8747] [0000:0000] 00">
                  <object type="PCIDev" pci_busid="0000:95:00.0" pci_type="0302 [10de:102d] [10de:106c] a1"><object type="OSDev" name="nvml12" osdev_type="1"><info name="GPUModel" value="Tesla K80"/></object></object>
                </object>
                <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[96-96]" pci_busid="0000:94:01.0" pci_type="0604 [10b5:8747] [0000:0000] 00">
                  <object type="PCIDev" pci_busid="0000:96:00.0" pci_type="0302 [10de:102d] [10de:106c] a1"><object type="OSDev" name="nvml13" osdev_type="1"><info name="GPUModel" value="Tesla K80"/></object></object>
                </object>
              </object>
            </object>
            <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[97-9a]" pci_busid="0000:92:01.0" pci_type="0604 [10b5:8796] [0000:0000] 00">
              <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[98-9a]" pci_busid="0000:97:00.0" pci_type="0604 [10b5:8747] [0000:0000] 00">
                <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[99-99]" pci_busid="0000:98:00.0" pci_type="0604 [10b5:8747] [0000:0000] 00">
                  <object type="PCIDev" pci_busid="0000:99:00.0" pci_type="0302 [10de:102d] [10de:106c] a1"><object type="OSDev" name="nvml14" osdev_type="1"><info name="GPUModel" value="Tesla K80"/></object></object>
                </object>
                <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[9a-9a]" pci_busid="0000:98:01.0" pci_type="0604 [10b5:8747] [0000:0000] 00">
                  <object type="PCIDev" pci_busid="0000:9a:00.0" pci_type="0302 [10de:102d] [10de:106c] a1"><object type="OSDev" name="nvml15" osdev_type="1"><info name="GPUModel" value="Tesla K80"/></object></object>
                </object>
              </object>
            </object>
          </object>
        </object>
        <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[b0-b0]" pci_busid="0000:80:03.0" pci_type="0604 [8086:2f04] [0000:0000] 00">
          <object type="PCIDev" pci_busid="0000:b0:00.0" pci_type="0207 [15b3:1011] [15b3:0000] 00"><object type="OSDev" name="mlx5_1" osdev_type="3"/></object>
        </object>
      </object>
    </object>
  </object>
</topology>
<!-- A compute node of cs-storm.toml, written from its description and not recorded. Each of its two
     PCI roots has an InfiniBand card and two risers; each riser has two K80 cards of two devices.
     The addresses and the bridges' models are made up. -->
