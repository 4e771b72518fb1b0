import { createHash } from 'node:crypto';
import type { Client } from '@temporalio/client';
import type { Context } from '../activities/context.js';
import type { Kind } from '../activities/kind.js';
import { parseWorkflowId } from '../lib/workflow-ids.js';
import { Waker } from './waker.js';

/** Has each kind watch its objects, and wakes their workflows. */
export class Starter {
  readonly context: Context;

  /** `settingsRevision` stands for the settings and credentials that bear on a type of workflow. It holds no secret. */
  constructor(
    parts: Omit<Context, 'wake'>,
    private readonly kinds: readonly Kind[],
    client: Client,
    private readonly settingsRevision: (workflowType: string) => string,
    private readonly stop: AbortSignal,
  ) {
    const subjects = {
      summary: (id: string) => this.kindOf(id)?.summary,
      revision: (id: string) => this.revision(id),
      priority: (id: string) => this.kindOf(id)?.priority?.(parts, parseWorkflowId(id).key) ?? 'normal',
      isGone: (id: string) => this.kindOf(id)?.isGone?.(parts, parseWorkflowId(id).key) ?? false,
    };
    this.context = { ...parts, wake: new Waker(client, subjects, parts.log, stop).wake };
  }

  /** The IDs of the workflows that must always run. */
  get singletons(): string[] {
    return this.kinds.filter(({ isEnabled }) => isEnabled?.(this.context)).map(({ type }) => type);
  }

  /** Resolves once the cluster is known. The watches go on until `stop`. */
  async start(): Promise<void> {
    const { context } = this;
    await Promise.all(this.kinds.map(async ({ watch }) => watch?.(context, this.stop)));
    // Their settings may have changed, which the revision tells.
    for (const { type, watch } of this.kinds) if (!watch && this.singletons.includes(type)) context.wake(type, 'drift');
  }

  private kindOf(workflowId: string): Kind | undefined {
    const { type } = parseWorkflowId(workflowId);
    return this.kinds.find((kind) => kind.type === type);
  }

  /** Lets a workflow that is waiting out a failure tell, even after a restart, whether anything has changed since. */
  private revision(workflowId: string): string {
    const { type, key } = parseWorkflowId(workflowId);
    const inputs = [this.settingsRevision(type), this.kindOf(workflowId)?.inputs?.(this.context, key)];
    return createHash('sha256').update(JSON.stringify(inputs)).digest('hex').slice(0, 12);
  }
}
