// One dead Node among five, with a Cloud server, a clock, and a Lotse that takes the planner's steps.
import type { ServerAction } from '../../../hetzner/power.js';
import type { Node } from '../../../kube/objects.js';
import type { Pod, Workload } from '../../../kube/workload.js';
import { MINUTE, SECOND } from '../../../lib/time.js';
import { withChange } from '../../../plan/node/changes.js';
import { noPauses } from '../../../plan/pause.js';
import { isPowerKind, type PowerKind } from '../../../plan/repair/change.js';
import { planRepair } from '../../../plan/repair/plan.js';
import { recordOf } from '../../../plan/repair/record.js';
import { cloudFacts, type ServerFacts } from '../../../plan/repair/server.js';
import type { RepairPolicy, Situation } from '../../../plan/repair/situation.js';
import { node, server } from '../node/fixtures.js';

export const DIED = 1000 * MINUTE;
export const policy = { fenceAfter: 5 * MINUTE, repairAfter: 10 * MINUTE, timeout: 10 * MINUTE, self: { host: 'pod' } };

export const pod = (changes: Partial<Pod> = {}): Pod => ({
  key: 'default/db-0',
  name: 'db-0',
  deleting: false,
  uid: 'pod',
  createdAt: 0,
  annotations: {},
  controller: 'StatefulSet',
  isMirror: false,
  isFinished: false,
  isCritical: false,
  tolerations: [],
  claims: [],
  ...changes,
});

export class Scene {
  now = DIED + 10 * MINUTE;
  watchedSince?: number;
  policy?: RepairPolicy = policy;
  pauses = noPauses;
  refusal?: string;
  node = node({ ready: false, notReadySince: DIED });
  others: Node[] = [2, 3, 4, 5].map((id) => node({ name: `worker-${id}`, uid: `${id}`, providerId: `hcloud://${id}` }));
  server = server({ locked: false, rescueEnabled: false });
  actions: ServerAction[] = [];
  workload: Workload | { error: string } = { pods: [], attachments: [] };
  /** The power actions that have reached Hetzner. */
  sent: PowerKind[] = [];
  reasons: string[] = [];
  results: string[] = [];

  facts(): ServerFacts {
    return cloudFacts(this.node, this.server, this.actions, this.now - (recordOf(this.node)?.request?.at ?? 0));
  }

  get situation(): Situation {
    const { node, now, watchedSince, policy, pauses, refusal } = this;
    return {
      node,
      nodes: [node, ...this.others],
      now,
      watchedSince,
      policy,
      pauses,
      refusal,
      dateOf: (stored) => stored,
    };
  }

  plan() {
    const plan = planRepair(this.situation);
    const reading = { server: this.facts(), workload: this.policy && this.workload };
    return plan.needsReading ? planRepair({ ...this.situation, reading }) : plan;
  }

  get next() {
    return this.plan().step?.change.kind;
  }

  get says(): string {
    return this.plan()
      .problems.map(({ reason, message }) => `${reason}: ${message}`)
      .join('\n');
  }

  /** Takes the next step, if there is one. `lost`: Lotse dies between the note and the power action. */
  step(outcome: 'success' | 'running' | 'error' | 'lost' = 'success') {
    const { change } = this.plan().step ?? {};
    if (!change) return undefined;
    this.node = withChange(this.node, { kind: 'relabel', patch: change.patch });
    if (change.event) this.reasons.push(change.event.reason);
    if (change.result) this.results.push(change.result);
    if (isPowerKind(change.kind) && outcome !== 'lost') {
      this.sent.push(change.kind);
      this.power(change.kind, outcome);
    }
    return change.kind;
  }

  /** By Lotse, or by anybody else. */
  power(power: PowerKind, status = 'success'): void {
    if (power === 'reset') return;
    const command = power === 'powerOff' ? 'stop_server' : 'start_server';
    this.actions.unshift({ id: this.actions.length + 1, command, power, status, startedAt: this.now });
    if (status === 'success') this.server = { ...this.server, status: power === 'powerOff' ? 'off' : 'running' };
  }

  /** Takes steps while the time passes. */
  run(time = 0): this {
    for (const end = this.now + time; ; this.now = Math.min(this.now + Math.max(time / 60, 5 * SECOND), end)) {
      for (let steps = 0; this.step(); steps++) if (steps > 20) throw new Error('The plan does not come to rest');
      if (this.now === end) return this;
    }
  }

  edit(changes: Partial<Node>): this {
    if ((changes.ready ?? this.node.ready) !== this.node.ready) this.watchedSince = this.now;
    this.node = { ...this.node, ...changes };
    return this;
  }

  annotate(annotations: Record<string, string>): this {
    return this.edit({ annotations: { ...this.node.annotations, ...annotations } });
  }

  set(changes: Partial<Scene['server']>): this {
    this.server = { ...this.server, ...changes };
    return this;
  }
}
