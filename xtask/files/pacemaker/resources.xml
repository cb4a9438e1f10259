<resources>
  <!-- It only reports success: the lab has switched the host off by then. -->
  <primitive id="fence" class="stonith" type="null">
    <instance_attributes id="fence-settings">
      <nvpair id="fence-hosts" name="hostlist" value="head1 head2"/>
    </instance_attributes>
  </primitive>
  <clone id="pair">
    <meta_attributes id="pair-settings">
      <nvpair id="pair-promotable" name="promotable" value="true"/>
      <nvpair id="pair-size" name="clone-max" value="2"/>
    </meta_attributes>
    <primitive id="centre" class="ocf" provider="hpcsite" type="centre">
      <instance_attributes id="centre-settings">
        <nvpair id="centre-home" name="home" value="/run/home"/>
        <nvpair id="centre-program" name="program" value="{program}"/>
      </instance_attributes>
      <operations>
        <op id="watch-primary" name="monitor" interval="2s" timeout="20s" role="Promoted"/>
        <op id="watch-standby" name="monitor" interval="3s" timeout="20s" role="Unpromoted"/>
        <op id="start" name="start" interval="0" timeout="600s"/>
        <op id="stop" name="stop" interval="0" timeout="90s"/>
        <op id="promote" name="promote" interval="0" timeout="150s"/>
        <op id="demote" name="demote" interval="0" timeout="600s"/>
      </operations>
    </primitive>
  </clone>
</resources>
