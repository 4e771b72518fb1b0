# A Prometheus rule file, which the chart wraps in a PrometheusRule.
# A standby reports 0 for what it has never measured, so some rules look at the leader only.
groups:
  - name: lotse
    rules:
      - alert: LotseHasNoLeader
        expr: absent(lotse_leader == 1)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No Lotse is working, so new Nodes stay tainted and load balancers do not follow.
          description: Read the pods' logs, and see who holds the Lease.

      - alert: LotseTemporalUnreachable
        expr: lotse_direct_path_active == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Lotse cannot reach Temporal.
          description: Cloud Nodes are still initialised and routed. Load balancers, Robot and removals wait.

      - alert: LotseSweepStalled
        expr: changes(lotse_last_sweep_timestamp_seconds[30m]) == 0 and lotse_leader == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: No sweep has finished for half an hour, so drift is not repaired.
          description: '"lotse status sweep" says why.'

      - alert: LotseObjectsStuck
        # The sweep only plans, so it counts an object whose writes keep failing as working.
        expr: sum by (kind) (lotse_objects{state!~"ready|paused"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: '{{ $value }} objects of kind {{ $labels.kind }} do not get ready.'
          description: '"lotse status" and their Events name the cause and the cure.'

      - alert: LotsePauseForgotten
        expr: max by (kind, name) (lotse_paused) == 1
        for: 4h
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.kind }} {{ $labels.name }} has been paused for four hours, and does not follow the cluster.'
          description: '"lotse plan" shows what is held back, and "lotse resume" ends the pause.'

      - alert: LotseHeldBackByHccm
        expr: lotse_hccm_running == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: hcloud-cloud-controller-manager is still running, so Lotse holds its changes back.
          description: '"lotse status sweep" names its pod. Scale it to 0, and take it out of your installer.'

      - alert: LotseServerLeftOff
        expr: max by (name) (lotse_node_repair_state{state="powered_off"}) == 1
        for: 20m
        labels: { severity: critical }
        annotations:
          summary: Lotse has powered off the server of Node {{ $labels.name }}, and has not got it running again.
          description: '"lotse status" says why. No other Node is repaired meanwhile.'

      - alert: LotseRepairGaveUp
        expr: max by (name) (lotse_node_repair_state{state="given_up"}) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Two repairs did not bring Node {{ $labels.name }} back, so Lotse has stopped.
          description: Look at its server's console, or replace the server.

      - alert: LotsePoolBelowMinimum
        expr: max by (pool) (lotse_pool_state{state="below_min"}) == 1
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Pool {{ $labels.pool }} has had fewer servers than its minimum for half an hour.
          description: '"lotse status pool/{{ $labels.pool }}" says why.'

      - alert: LotsePoolHalted
        expr: max by (pool) (lotse_pool_state{state="halted"}) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Lotse has stopped its work on pool {{ $labels.pool }} after a failure.
          description: '"lotse status pool/{{ $labels.pool }}" says why.'

      - alert: LotsePoolDrainStuck
        expr: max by (pool) (lotse_pool_state{state="draining"}) == 1
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: Pool {{ $labels.pool }} has been draining a Node for an hour.
          description: '"lotse status pool/{{ $labels.pool }}" names the pod that holds it up.'

      - alert: LotseCloudBudgetLow
        expr: lotse_cloud_budget_remaining < 0.1 * lotse_cloud_budget_limit
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Less than a tenth of the Hetzner project's request budget is left.
          description: The project's other clients, such as the autoscaler and the CSI driver, draw on the same budget.

      - alert: LotseRobotBackingOff
        expr: lotse_robot_backoff_until_timestamp_seconds > time()
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Lotse is holding back calls to Robot, so Robot Nodes may wait.
          description: '"lotse status robot" says why, and until when.'

      - alert: LotseLoadBalancerUnhealthy
        expr: >-
          lotse_load_balancer_targets{health="unhealthy"} > 0
          unless ignoring (health) lotse_load_balancer_targets{health="healthy"} > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Port {{ $labels.port }} of Service {{ $labels.service }} has no healthy target.
          description: Check the Service's pods, the health check's annotations and the Nodes' firewall.

      - alert: LotseLoadBalancerEmpty
        expr: sum without (health) (lotse_load_balancer_targets) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Port {{ $labels.port }} of Service {{ $labels.service }} has no target at all, so it serves nothing.
          description: '"lotse status" says why. Check the annotation node-selector, and the labels of the Nodes.'

      - alert: LotseOrphanedLoadBalancers
        expr: lotse_orphaned_load_balancers > 0
        for: 1h
        labels: { severity: info }
        annotations:
          summary: '{{ $value }} load balancers have no Service, and are still billed.'
          description: '"lotse plan" lists them. Lotse never deletes them.'
