import { createHmac, timingSafeEqual } from 'node:crypto';
import type { Receipt } from './report.js';

/**
 * Tells what Lotse has handed to a workflow from what a client of Temporal has made up. The key is the Cloud token:
 * every replica has it, it outlasts restarts, and whoever knows it has no need of Lotse to write to Hetzner.
 */
export class Seals {
  /** A token that was replaced while Lotse ran still opens what it has sealed. */
  private readonly keys = new Set<string>();

  constructor(private readonly token: () => string) {}

  /** A seal holds for one workflow only, so what is true of one Node cannot be passed off for another. */
  seal(workflowId: string, facts: object): Receipt {
    this.keys.add(this.token());
    return { facts, seal: digest(this.token(), workflowId, facts).toString('base64url') };
  }

  /** False also for a genuine one that a restart would lose, because an earlier token has sealed it. */
  isCurrent(workflowId: string, { facts, seal }: Receipt): boolean {
    return this.seal(workflowId, facts).seal === seal;
  }

  isGenuine(workflowId: string, { facts, seal }: Receipt): boolean {
    const given = Buffer.from(seal, 'base64url');
    return [...this.keys.add(this.token())]
      .map((key) => digest(key, workflowId, facts))
      .some((expected) => expected.length === given.length && timingSafeEqual(expected, given));
  }
}

function digest(key: string, workflowId: string, facts: object): Buffer {
  return createHmac('sha256', key)
    .update(JSON.stringify([workflowId, facts]))
    .digest()
    .subarray(0, 15);
}
