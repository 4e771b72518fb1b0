// How a test makes a load balancer's health checks fail.
import type { Health, Listener, ServerRecord } from './records.js';

/** One check of one target on one port, as a test sees it when it decides whether the check fails. */
export interface Probe {
  loadBalancer: { id: number; name: string; location: string };
  /** With the check's own port, protocol and path, the destination port, and whether PROXY protocol is on. */
  listener: Listener;
  /** Absent for an IP target. */
  server?: Pick<ServerRecord, 'id' | 'name' | 'labels' | 'status'>;
  ip: string;
  /** The network that the check goes through. Absent if it takes the public way. */
  network?: number;
  /** Set if the server is a target because this label selector matches it. */
  selector?: string;
}

export type CheckFailure = Omit<Health, 'status'>;

export interface CheckFault {
  fails: (probe: Probe) => boolean;
  failure: CheckFailure;
}
