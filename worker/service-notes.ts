// Tells a Service's workflow what the workflows of Nodes have changed in its load balancer, for `lotse status`.
import type { Client } from '@temporalio/client';
import type { WriteRecord } from '../activities/report.js';
import { DONE } from '../activities/task.js';
import { pause, SECOND } from '../lib/time.js';
import { parseWorkflowId } from '../lib/workflow-ids.js';
import type { Note } from '../workflows/messages.js';
import { succeeds } from './temporal-client.js';

const MAX_CHANGES = 100;

export class ServiceNotes {
  /** By the ID of the Service's workflow. */
  private readonly untold = new Map<string, string[]>();
  private isTelling = false;

  constructor(private readonly client: Client) {}

  add({ also, change, result }: WriteRecord): void {
    if (also === undefined || parseWorkflowId(also).type !== 'service' || result !== DONE) return;
    this.untold.set(also, [...(this.untold.get(also) ?? []), change].slice(-MAX_CHANGES));
    if (!this.isTelling) void this.tellAll();
  }

  /** One Service at a time, so that a hundred Nodes that join ten load balancers cost two signals a second. */
  private async tellAll(): Promise<void> {
    this.isTelling = true;
    for (const id of this.untold.keys()) {
      await pause(SECOND / 2);
      const changes = this.untold.get(id) ?? [];
      this.untold.delete(id);
      // It is only for show, so one that is lost is not sent again.
      await succeeds(this.client, () => this.client.workflow.getHandle(id).signal<[Note]>('note', { changes }));
    }
    this.isTelling = false;
  }
}
