apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs
# Only the run's own network namespace can reach this kubelet.
authentication: { anonymous: { enabled: true }, webhook: { enabled: false } }
authorization: { mode: AlwaysAllow }
# How soon a changed Secret reaches a pod. The default is a minute.
syncFrequency: 10s
# Measuring disks costs much under emulation.
localStorageCapacityIsolation: false
volumeStatsAggPeriod: 1h
runtimeRequestTimeout: 5m
