# Temporal's dynamic configuration. This lets a worker start an activity without a round trip through the task queue.
system.enableActivityEagerExecution:
  - value: true
