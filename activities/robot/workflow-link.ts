import type { Client, WorkflowHandle } from '@temporalio/client';
import { SECOND } from '../../lib/time.js';
import { receiptsSchema } from '../boundary.js';
import type { Seals } from '../seals.js';
import type { RobotMemory, RobotWorkflow } from './caller.js';

const DEADLINE = 3 * SECOND;

/** How the caller reaches the `robot` workflow. */
export function robotWorkflow(client: Client, seals: Seals): RobotWorkflow {
  const promptly = <T>(send: (workflow: WorkflowHandle) => Promise<T>): Promise<T> =>
    client.withDeadline(Date.now() + DEADLINE, () => send(client.workflow.getHandle('robot')));
  return {
    call: (ticket) => promptly((workflow) => workflow.signal('call', ticket)),
    wake: () => promptly((workflow) => workflow.signal('wake')),
    async memory() {
      const { syncRobot: receipt } = receiptsSchema.parse(await promptly((workflow) => workflow.query('receipts')));
      return receipt && seals.isGenuine('robot', receipt) ? (receipt.facts.robotMemory as RobotMemory) : undefined;
    },
  };
}
