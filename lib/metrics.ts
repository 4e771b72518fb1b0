import { Counter, Gauge, Histogram } from 'prom-client';

const delayBuckets = [0.1, 0.25, 0.5, 1, 2, 4, 8, 16, 32, 64, 128, 256, 512];

/** Every metric. Those without the `lotse_` prefix carry HCCM's names, so that dashboards keep working. */
export const metrics = {
  apiRequests: new Counter({
    name: 'hcloud_api_requests_total',
    help: 'Requests to the Cloud API.',
    labelNames: ['code', 'method', 'api_endpoint'],
  }),
  apiDuration: new Histogram({
    name: 'hcloud_api_request_duration_seconds',
    help: 'Duration of requests to the Cloud API.',
    labelNames: ['method'],
  }),
  apiInFlight: new Gauge({ name: 'hcloud_api_in_flight_requests', help: 'Requests to the Cloud API under way.' }),
  operations: new Counter({
    name: 'cloud_controller_manager_operations_total',
    help: 'Operations, under the name that HCCM gives the same work.',
    labelNames: ['op'],
  }),
  timeToInitialize: new Histogram({
    name: 'node_controller_cloud_provider_taint_removal_delay_seconds',
    help: 'Time from the creation of a Node until it is initialised.',
    buckets: delayBuckets,
  }),
  cloudBudget: new Gauge({
    name: 'lotse_cloud_budget_remaining',
    help: "Requests left in the project's budget at the last reply.",
  }),
  cloudBudgetLimit: new Gauge({ name: 'lotse_cloud_budget_limit', help: "The project's hourly allowance." }),
  robotRequests: new Counter({
    name: 'lotse_robot_requests_total',
    help: 'Calls to Robot, by limit and outcome.',
    labelNames: ['limit', 'outcome'],
  }),
  robotBudget: new Gauge({
    name: 'lotse_robot_budget_remaining',
    help: 'Calls that Lotse could make at once under each Robot limit, as of its last call.',
    labelNames: ['limit'],
  }),
  robotBackoff: new Gauge({
    name: 'lotse_robot_backoff_until_timestamp_seconds',
    help: 'The end of the longest Robot back-off, on every call or on one limit, or 0.',
  }),
  objects: new Gauge({
    name: 'lotse_objects',
    help: 'Nodes and Services by state, as of the last sweep.',
    labelNames: ['kind', 'state'],
  }),
  drift: new Counter({
    name: 'lotse_drift_repairs_total',
    help: 'Objects that a sweep found out of step and handed to their workflow for repair.',
    labelNames: ['kind'],
  }),
  targetHealth: new Gauge({
    name: 'lotse_load_balancer_targets',
    help: 'Targets of each Service port by health, as Lotse last read them.',
    labelNames: ['namespace', 'service', 'port', 'health'],
  }),
  orphans: new Gauge({
    name: 'lotse_orphaned_load_balancers',
    help: 'Load balancers of this cluster whose Service is gone.',
  }),
  paused: new Gauge({
    name: 'lotse_paused',
    help: '1 for each Node or Service that has lotse/paused, and for the Namespace kube-system if that has.',
    labelNames: ['kind', 'name'],
  }),
  hccmRunning: new Gauge({
    name: 'lotse_hccm_running',
    help: '1 while Lotse holds its changes back because HCCM is still running.',
  }),
  heldBack: new Gauge({
    name: 'lotse_held_back_changes',
    help: 'Changes that a pause or observe mode holds back, as of the last sweep.',
    labelNames: ['kind'],
  }),
  fencings: new Counter({ name: 'lotse_node_fencings_total', help: 'Out-of-service taints that Lotse has set.' }),
  repairs: new Counter({
    name: 'lotse_node_repairs_total',
    help: 'Attempts to repair a Node, by result: repaired, failed or cancelled.',
    labelNames: ['result'],
  }),
  repairState: new Gauge({
    name: 'lotse_node_repair_state',
    help: '1 for each of these states that a Node is in: fenced, repairing, powered_off and given_up.',
    labelNames: ['name', 'state'],
  }),
  poolServers: new Gauge({
    name: 'lotse_pool_servers',
    help: 'Servers of each pool by state: ready, joining, not_ready, out_of_date and retired_type. A server can be in several.',
    labelNames: ['pool', 'state'],
  }),
  poolState: new Gauge({
    name: 'lotse_pool_state',
    help: '1 for each of these states that a pool is in: below_min, rolling, draining and halted.',
    labelNames: ['pool', 'state'],
  }),
  lastSweep: new Gauge({ name: 'lotse_last_sweep_timestamp_seconds', help: 'When the last sweep finished.' }),
  pendingWakeUps: new Gauge({ name: 'lotse_pending_wakeups', help: 'Wake-ups that Temporal has not yet taken.' }),
  directPath: new Gauge({
    name: 'lotse_direct_path_active',
    help: '1 while Temporal is unreachable and Nodes are initialised without it.',
  }),
  leader: new Gauge({ name: 'lotse_leader', help: '1 on the replica that does the work.' }),
};
