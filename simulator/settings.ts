/** Read on every request, so a test may change any of them while the simulator runs. */
export interface Settings {
  /** Added to every request, half before it is handled and half after. */
  latencyMs: number;
  /** How long an action runs. With 0 it has already ended in the first reply. */
  actionMs: number | ((command: string) => number);
  /** How long reads go on showing a detached load balancer's old network and private targets. */
  detachLagMs: number;
  /** The length of a second in a health check's interval. With 0, health turns at once; 1000 is real time. */
  healthSecondMs: number;
  /** Whether removing a target cuts the connections that are open to it. Hetzner does not say. */
  removalCutsConnections: boolean;
  /** How issuing a managed certificate ends. `pending` waits for `certificates.complete` or `certificates.fail`. */
  issuance: 'completed' | 'failed' | 'pending';
  maxRoutes: number;
  /** Servers and load balancers in one network. */
  maxNetworkMembers: number;
  /** Load balancers in all projects together. */
  maxLoadBalancers: number;
  /** Floating IPs in all projects together. */
  maxFloatingIps: number;
  /** False refuses to assign a Floating IP that is on another server, so that a move takes an unassign first. */
  directReassign: boolean;
  /** The length of Robot's "hour", which also scales its login block. */
  robotHourMs: number;
  /** False exempts requests from the check against the OpenAPI document. */
  checkBodies: boolean;
}

export const defaultSettings: Settings = {
  latencyMs: 0,
  actionMs: 20,
  detachLagMs: 0,
  healthSecondMs: 0,
  removalCutsConnections: true,
  issuance: 'completed',
  maxRoutes: 100,
  maxNetworkMembers: 100,
  maxLoadBalancers: 20,
  maxFloatingIps: 10,
  directReassign: true,
  robotHourMs: 3_600_000,
  checkBodies: true,
};
