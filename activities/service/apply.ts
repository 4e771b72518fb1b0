// Makes one step on a Service's load balancer, for the Service's workflow or for a Node's.
import { CloudError } from '../../hetzner/errors.js';
import { writeChange } from '../../hetzner/writes.js';
import { monotonicNow } from '../../lib/time.js';
import { withPriority } from '../../lib/work.js';
import { isAddressChange, type AddressChange, type AddressRef } from '../../plan/service/address/changes.js';
import { usesCertificates } from '../../plan/service/load-balancer/certificates.js';
import {
  isServiceChange,
  type Change,
  type HetznerChange,
  type SyncProgress,
  type Refusal,
  type ServiceChange,
} from '../../plan/service/changes.js';
import type { Spec } from '../../plan/service/spec.js';
import type { ServiceSteps } from '../../plan/service/steps.js';
import type { World } from '../../plan/service/world.js';
import { quote } from '../../plan/problem.js';
import { isReady, type Step } from '../../plan/step.js';
import { writeAddress } from './address/write.js';
import type { Context } from '../context.js';
import type { Reading, Report, StepRequest } from '../report.js';
import { notShown, refusalFrom, Superseded } from '../steps.js';
import type { Task } from '../task.js';
import type { Observer } from './observe.js';

/** A record, and then a condition. Any more in a row, and the API server is not keeping them. */
const MAX_NOTES = 5;

export interface Scope {
  key: string;
  request: StepRequest<Change>;
  reading: Reading;
  nodesOnly: boolean;
  planner: (spec: Spec, world: World, progress: SyncProgress) => ServiceSteps;
  /** A Service's own change goes before those that a hundred Nodes may have queued. */
  goesFirst: boolean;
  /** Runs just before a write to Hetzner. */
  beforeWrite?: (spec: Spec, step: Step<Change>) => Promise<void>;
}

export class Applier {
  readonly result: Pick<Report, 'made' | 'refusal'> = {};
  private readonly progress: SyncProgress;
  /** The newest state of the Service that this activity has seen, even if it is gone by now. */
  lastSpec?: Spec;
  private lastPlan: ServiceSteps = { steps: [], problems: [] };

  constructor(
    private readonly context: Context,
    private readonly observer: Observer,
    private readonly task: Task,
    private readonly scope: Scope,
  ) {
    const { done = [], refusals = [], fresh } = scope.request;
    this.progress = { done: [...done], refusals: [...refusals], nodesOnly: scope.nodesOnly, retryNow: fresh };
  }

  /** Undefined once the Service is released or gone. */
  get spec(): Spec | undefined {
    const spec = this.observer.spec(this.scope.key);
    this.lastSpec = spec ?? this.lastSpec;
    return spec;
  }

  plan(): ServiceSteps {
    const { spec } = this;
    if (spec) this.lastPlan = this.scope.planner(spec, this.observer.world, this.progress);
    // The last plan before a release says why a load balancer was kept.
    return spec ? this.lastPlan : { steps: [], problems: this.result.made ? this.lastPlan.problems : [] };
  }

  /** Makes the step that was asked for, if any and if it is still wanted. Returns the plan that follows. */
  async run(): Promise<ServiceSteps> {
    await this.load();
    const plan = this.plan();
    const { spec } = this;
    const step = this.wanted(plan);
    if (!spec || (!step && plan.steps[0]?.change.kind !== 'note')) return plan;

    const name = addressIn(step)?.name ?? `load balancer ${quote(plan.loadBalancer?.name ?? spec.service.key)}`;
    const resource = { locks: lockNames(spec, plan, step), name, goesFirst: this.scope.goesFirst };
    const take = (): Promise<ServiceSteps> => this.context.turns.take(this.task, resource, () => this.inTurn());
    const endsOutage = step?.endsOutage ?? step?.change.kind === 'assignAddress';
    return endsOutage ? withPriority('critical', take) : take();
  }

  private async inTurn(): Promise<ServiceSteps> {
    let step = this.wanted(await this.refresh());
    if (step?.needs.freshReading && this.spec) {
      await this.observer.readAfresh(this.spec, step.change, this.scope.reading);
      step = this.wanted(await this.refresh());
    }
    const { spec } = this;
    if (step && spec) {
      const { change } = step;
      await (isServiceChange(change) ? this.patch(spec, step, change) : this.write(spec, step, change));
    }
    return this.refresh();
  }

  private wanted({ steps }: ServiceSteps): Step<Change> | undefined {
    return steps.find((step) => step.id === this.scope.request.step?.id && isReady(step));
  }

  private async load(): Promise<void> {
    const { reading, request } = this.scope;
    if (this.spec) await this.observer.load(this.spec, reading.since, request.fresh ? reading.startedAt : undefined);
  }

  /**
   * The newest plan, after Lotse's own conditions on the Service have caught up. Those are no steps of their own: they
   * tell what the step before them did, or note what the next one will do.
   */
  private async refresh(): Promise<ServiceSteps> {
    for (let notes = 0; notes < MAX_NOTES; notes++) {
      await this.load();
      const plan = this.plan();
      const { spec } = this;
      const change = plan.steps[0]?.change;
      if (!spec || change?.kind !== 'note') return plan;
      this.task.signal.throwIfAborted();
      await this.context.cluster.patchService(spec.service, change.patch);
    }
    throw new Error("Kubernetes agreed to update Lotse's conditions, but does not show it");
  }

  private async patch({ service }: Spec, step: Step, change: ServiceChange): Promise<void> {
    const { cluster } = this.context;
    if ((this.scope.request.repeats ?? 0) > 3)
      throw new Error(`Kubernetes agreed to ${step.description}, but does not show it`);
    await this.task.write(step.description, () => cluster.patchService(service, change.patch));
    this.noteMade(change);
    // Removing the last finalizer deletes the Service, and the reply still shows it as it was.
    if (change.kind === 'release') await cluster.readService(service.key);
  }

  private async write(spec: Spec, step: Step<Change>, change: HetznerChange | AddressChange): Promise<void> {
    const { task, context, scope, progress } = this;
    const project = context.project();
    const isWanted = (): boolean => !task.signal.aborted && project === context.project() && !!this.wanted(this.plan());
    const guard = (): void => {
      if (!isWanted()) throw new Superseded();
    };
    try {
      if ((scope.request.repeats ?? 0) > rightfulRepeats(change)) throw notShown();
      if (isAddressChange(change)) {
        const refusal = await writeAddress(context, task, spec, { ...step, change }, isWanted);
        if (refusal) {
          this.noteRefused(refusal);
          return;
        }
      } else {
        await scope.beforeWrite?.(spec, step);
        await task.write(step.description, () => writeChange(project, change, guard), step.audit);
      }
    } catch (error) {
      if (error instanceof Superseded) return;
      // The write may have taken effect all the same, so nothing more is planned before another look.
      if (error instanceof CloudError) project.loadBalancers.expire();
      scope.reading.since = monotonicNow();
      task.fail(error, step.description);
      this.noteRefused(refusalFrom<Change>(error, change, progress.refusals));
      return;
    }
    this.noteMade(change);
    // Which certificates are in use changes with the listeners.
    const bearsOnCertificates = ['updateListener', 'removeListener', 'delete'].includes(change.kind);
    const mayHaveCertificates = usesCertificates(spec) || project.certificates.known.length > 0;
    if (bearsOnCertificates && mayHaveCertificates) await project.certificates.all(monotonicNow());
  }

  private noteRefused(refusal: Refusal): void {
    this.result.refusal = refusal;
    this.progress.refusals.push(refusal);
  }

  private noteMade(change: Change): void {
    this.result.made = true;
    this.progress.done.push(change);
  }
}

/** How often the same change may be needed again in one reconcile, before that means that it takes no effect. */
function rightfulRepeats(change: Change): number {
  // An address goes back and forth if Nodes fail or pods move in quick succession.
  if (change.kind === 'assignAddress') return 5;
  // A target is added twice if it is switched, or leaves with the network, in between.
  return 'target' in change ? 1 : 0;
}

function addressIn(step?: Step<Change>): AddressRef | undefined {
  return step && 'address' in step.change ? step.change.address : undefined;
}

/** Services that could reach for the same load balancer or address take turns, change by change. */
function lockNames({ options }: Spec, { loadBalancer }: ServiceSteps, step?: Step<Change>): string[] {
  const address = addressIn(step);
  if (address) return [`address/${address.range}`];
  const id = step && 'id' in step.change ? step.change.id : loadBalancer?.id;
  return [
    options.name && `name/${options.name}`,
    options.shared && `shared/${options.shared}`,
    id && `id/${id}`,
  ].flatMap((name) => name || []);
}
