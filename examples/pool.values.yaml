autoscaler:
  enabled: true
  configMap: autoscaler-groups
  bootScriptSecrets: [workers-cloud-init]
pools:
  enabled: true
