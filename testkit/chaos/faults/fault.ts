import type { LoggedRequest } from '../../../simulator/index.js';
import { waitFor, type Stack } from '../../stack/index.js';
import type { Checker } from '../checker.js';
import type { OperationContext } from '../operations/operation.js';
import type { Replica } from '../replicas.js';
import { serverIn } from '../rules/power.js';

export interface FaultContext extends Pick<OperationContext, 'stack' | 'intent' | 'random'> {
  checker: Checker;
  replicas: Replica[];
  /** Waits, but not past the end of the faults. */
  nap: (ms: number) => Promise<void>;
  /** Resolves at the end of the faults. */
  end: Promise<void>;
}

export interface FaultKind {
  name: string;
  /** It stops a process or most of its work, so only one such fault runs at a time. */
  isOutage?: boolean;
  /** It applies to one kind of Temporal only. */
  temporal?: 'embedded' | 'outside';
  /** The pause between two strikes. */
  restMs?: number;
  /**
   * Resolves once the fault is over, to false if it has hit nothing. The first strike of a kind takes its first chance,
   * so that even a short run has every kind.
   */
  strike: (context: FaultContext, isFirst: boolean) => Promise<unknown>;
}

export type Match = (request: LoggedRequest) => boolean;

export const powerAction: Match = (request) => serverIn(request) !== undefined;
export const addressWrite: Match = ({ method, path }) => method !== 'GET' && /^\/(floating_ips|failover)/.test(path);

/** Only a workflow's activity lists load balancers. One that began before `after` may do so without Temporal. */
export function workflowsRun({ stack }: { stack: Stack }, after = Date.now()): Promise<unknown> {
  const match = { method: 'GET', path: '/load_balancers', when: ({ time }: { time: number }) => time > after };
  return waitFor('workflows to run again', () => stack.sim.log.requests(match).length > 0, { intervalMs: 250 });
}
