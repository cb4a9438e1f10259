# Written by `hpcsite software ondemand`.
---
v2:
  metadata:
    title: @TITLE@
  login:
    host: @LOGIN@
  job:
    adapter: "slurm"
    bin: @BIN@
  batch_connect:
    basic:
      @BATCH_CONNECT@
    vnc:
      @BATCH_CONNECT@
