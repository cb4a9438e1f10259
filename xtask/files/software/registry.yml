version: 0.1
log: { level: error, accesslog: { disabled: true } }
storage: { filesystem: { rootdirectory: "{root}/registry" } }
http: { addr: "{address}" }
