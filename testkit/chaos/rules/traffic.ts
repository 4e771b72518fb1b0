// Promise 11: no change takes a port's last healthy target, but for the gaps that Hetzner forces.
import type { LoadBalancer, LoggedRequest } from '../../../simulator/index.js';
import { mayBeDrained, targetName, type Exposure, type Member } from '../intent.js';
import { OWNER_LABEL, REPLACES_LABEL, SHARED_LABEL } from '../labels.js';
import { checkUnpublished, describe, idIn, Timeline, type RuleContext, type Rule } from './rule.js';

/** A server that a port can send traffic to. */
interface Backend {
  key: string;
  balancer: number;
  port: number;
  /** The load balancer's own target, which may be a label selector. */
  target: LoadBalancer['targets'][number];
}

export class Traffic implements Rule {
  private balancers: LoadBalancer[] = [];
  private backends: Backend[] = [];
  private readonly healthy = new Timeline<string>();
  /** A Node that is deleted or excluded loses its target at once. All others keep it while it is needed. */
  private readonly keepable = new Timeline<Member>();
  /** Cloud Nodes that a Service selects and that are not paused. */
  private readonly available = new Timeline<string>();
  private readonly hasServed = new Set<number>();
  private readonly wasPublished = new Set<number>();

  constructor(private readonly context: RuleContext) {}

  observe(balancers: LoadBalancer[]): void {
    const { intent } = this.context;
    const isKnown = !intent.isChanging;
    this.balancers = balancers;
    this.backends = balancers.flatMap(backendsOf);
    this.healthy.update(this.backends.map(({ key }) => key));
    this.keepable.update(
      intent.living.filter(({ initialized, excluded }) => initialized && !excluded),
      isKnown,
    );
    const available = intent.exposed.flatMap((exposure) =>
      intent.living
        .filter((member) => intent.selects(exposure, member) && member.kind === 'cloud' && !member.paused)
        .map((member) => pairOf(exposure, member)),
    );
    this.available.update(available, isKnown);
    for (const { balancer } of this.backends) this.hasServed.add(balancer);
    this.checkPublished();
  }

  checkWrite(write: LoggedRequest, balancers: LoadBalancer[]): void {
    const before = this.balancers.find(({ id }) => id === idIn(write, 'load_balancers'));
    if (!before) return;
    const after = balancers.find(({ id }) => id === before.id);
    // A shared one may be deleted by its last member just as another joins.
    if (!after && !(SHARED_LABEL in before.labels))
      void checkUnpublished(this.context, before.labels[OWNER_LABEL], before.public_net.ipv4.ip);
    const staying = after?.targets.map(targetName) ?? [];
    const taken = this.backends.filter(
      (backend) => backend.balancer === before.id && !staying.includes(targetName(backend.target)),
    );
    const lost = taken.filter(({ key }) => this.healthy.isSteady(key));
    for (const { key } of taken) this.healthy.forget(key);

    for (const exposure of this.context.intent.usersOf(before)) {
      // Clients follow a move to the other load balancer. Nobody knows of one that was never published.
      const serving = after ? [after] : balancers.filter((one) => this.context.intent.usersOf(one).includes(exposure));
      if (!after && (serving.length === 0 || !this.wasPublished.has(before.id))) continue;
      const backends = serving.flatMap(backendsOf);
      for (const { port } of exposure.ports) {
        const isOnPort = (backend: Backend): boolean => backend.port === port;
        if (!taken.some(isOnPort) || backends.some(isOnPort)) continue;
        const excuse = this.excuseFor(write, exposure, lost.filter(isOnPort), serving, port);
        if (excuse) this.context.excuse(`last healthy targets ${excuse}`);
        else this.context.report(`Port ${port} of ${exposure.name} lost its last healthy target by ${describe(write)}`);
      }
    }
  }

  /** `lost` had been healthy for long enough. */
  private excuseFor(
    { path, method }: LoggedRequest,
    exposure: Exposure,
    lost: Backend[],
    serving: LoadBalancer[],
    port: number,
  ): string | undefined {
    const { intent } = this.context;
    const hadOthers = this.healthy.recent.some((key) => serving.some(({ id }) => key.startsWith(`${id}:${port} `)));
    if (lost.length === 0 || hadOthers) return 'taken just as health turned';
    if (method === 'DELETE' || lost.some(({ target }) => target.type === 'label_selector')) return undefined;
    const members = lost.flatMap(({ target }) => intent.memberBehind(target) ?? []);
    const [member, second] = members.filter((one) => this.keepable.isSteady(one));
    if (!member) return 'of a Node that was deleted or excluded';
    if (path.endsWith('/detach_from_network')) return second ? undefined : 'that a change of network had to take';

    const isSwitched = exposure.hasSwitched && this.available.recent.includes(pairOf(exposure, member));
    const hasStandIn = intent.living.some(
      (one) => one !== member && !mayBeDrained(one, exposure) && this.available.isSteady(pairOf(exposure, one)),
    );
    return isSwitched && !hasStandIn ? 'that a switch of the only Cloud target had to take' : undefined;
  }

  /** A Service's status must not leave a load balancer that serves for one that never has. */
  private checkPublished(): void {
    const { intent, report } = this.context;
    const current = this.balancers.filter((one) => intent.usersOf(one).some((user) => isPublished(one, user)));
    for (const balancer of current.filter(({ id }) => !this.wasPublished.has(id))) {
      this.wasPublished.add(balancer.id);
      const first = Number(balancer.labels[REPLACES_LABEL]);
      const isServing = this.backends.some(
        (backend) => backend.balancer === first && this.healthy.isSteady(backend.key),
      );
      if (isServing && !this.hasServed.has(balancer.id))
        report(`Load balancer ${balancer.id} was published before it had a healthy target`);
    }
  }
}

function backendsOf({ id, targets }: LoadBalancer): Backend[] {
  return targets.flatMap((target) =>
    (target.targets ?? [target]).flatMap(({ health_status = [], server }) =>
      health_status
        .filter(({ status }) => status === 'healthy')
        .map(({ listen_port: port }) => ({
          key: `${id}:${port} ${targetName(target)} ${server?.id}`,
          balancer: id,
          port,
          target,
        })),
    ),
  );
}

function isPublished({ public_net }: LoadBalancer, { published }: Exposure): boolean {
  return published.includes(public_net.ipv4.ip ?? '');
}

function pairOf(exposure: Exposure, member: Member): string {
  return `${exposure.name} ${member.serverId}`;
}
