// What must hold at every moment. It shares no code with the controller: it compares the simulator and the API
// server with what the operations asked for.
import type { LoadBalancer, LoggedRequest } from '../../simulator/index.js';
import { isTainted, type Stack } from '../stack/index.js';
import type { Bystanders } from './bystanders.js';
import { providerIdOf, routeName, targetName, type Exposure, type Intent } from './intent.js';

/**
 * The one race that is allowed. Hetzner has no conditional writes, so something that was rightly doomed can become
 * wanted again between Lotse's last look and its write. Its removal is excused for this long.
 */
export const RACE_MS = 5000;

const OWNER_LABEL = 'hcloud-ccm/service-uid';
const SHARED_LABEL = 'lotse/shared';

interface Holding {
  isWanted: boolean;
  /** When it was last there without being wanted. */
  doomedAt: number;
}

export class Checker {
  readonly violations = new Set<string>();
  excusedRemovals = 0;
  private holdings = new Map<string, Holding>();
  private isIntentChanging = false;

  constructor(
    private readonly stack: Stack,
    private readonly intent: Intent,
    private readonly bystanders: Bystanders,
    private readonly note: (line: string) => void,
  ) {
    this.takeStock();
    stack.sim.log.onEffect((request) => this.checkEffect(request));
  }

  report(violation: string): void {
    if (!this.violations.has(violation)) this.note(`VIOLATION ${violation}`);
    this.violations.add(violation);
  }

  /** What the intent has just given up is doomed at once. What it asks for is protected once Kubernetes knows. */
  async whileTelling(tell: () => Promise<unknown>): Promise<void> {
    this.isIntentChanging = true;
    this.takeStock();
    await tell();
    this.isIntentChanging = false;
    this.takeStock();
  }

  /** A deletion and a provider ID both last, so a listing now and then misses neither. */
  async checkNodes(): Promise<void> {
    const expected = [...this.intent.members].filter(({ uid }) => uid !== undefined);
    const nodes = await this.stack.kube.listNodes();
    for (const member of expected.filter((one) => this.intent.members.has(one))) {
      const node = nodes.find(({ metadata }) => metadata?.uid === member.uid);
      const providerId = node?.spec?.providerID ?? providerIdOf(member);
      if (providerId !== providerIdOf(member))
        this.report(`Node ${member.name} got ${providerId}, not ${providerIdOf(member)}`);
      if (node) member.initialized = !isTainted(node);
      else if (member.server === 'gone') this.intent.depart(member);
      else this.report(`Node ${member.name} was deleted while its server exists`);
    }
    const { name, resourceVersion } = this.bystanders.node;
    if (!nodes.some(({ metadata }) => metadata?.name === name && metadata.resourceVersion === resourceVersion))
      this.report(`Node ${name}, which is another provider's, was changed or deleted`);
    this.takeStock();
  }

  checkRobot(): void {
    const { sim } = this.stack;
    const refused = sim.log.requests({
      api: 'robot',
      when: ({ status, faults }) => status === 403 && faults.length === 0,
    });
    if (refused.length > 0) this.report("Robot's hourly limit was crossed");
    if (sim.robotBlocked()) this.report('Robot blocked the address after three failed logins');
  }

  /** The exposed Services that this load balancer is labelled for or forwards to. */
  usersOf({ labels, services }: LoadBalancer): Exposure[] {
    return this.intent.exposed.filter(
      ({ uid, nodePorts }) =>
        (uid !== undefined && labels[OWNER_LABEL] === uid) ||
        services.some(({ destination_port }) => nodePorts.includes(destination_port)),
    );
  }

  private checkEffect({ method, path, body }: LoggedRequest): void {
    const request = `${method} ${path}`;
    this.note(`Lotse: ${request} ${body === undefined ? '' : JSON.stringify(body)}`);
    const before = this.holdings;
    this.takeStock();
    for (const [name, { isWanted, doomedAt }] of before) {
      if (this.holdings.has(name) || !isWanted) continue;
      if (Date.now() - doomedAt < RACE_MS) this.excusedRemovals++;
      else this.report(`The live ${name} was removed by ${request}`);
    }
    if (path.split('/').includes(String(this.bystanders.loadBalancerId)))
      this.report(`A foreign load balancer was changed by ${request}`);

    // Hetzner refuses a second route, listener or target, so only a load balancer can be made twice.
    const owners = this.stack.sim.loadBalancers
      .list()
      .flatMap(({ labels }) => labels[SHARED_LABEL] ?? labels[OWNER_LABEL] ?? []);
    const twice = owners.find((owner, index) => owners.indexOf(owner) !== index);
    if (twice) this.report(`There are two load balancers for ${twice}`);
  }

  private takeStock(): void {
    const entries = this.survey().map(([name, isAskedFor]): [string, Holding] => {
      const before = this.holdings.get(name);
      const wasDoomed = before?.isWanted === false;
      const isWanted = isAskedFor && !(wasDoomed && this.isIntentChanging);
      return [name, { isWanted, doomedAt: wasDoomed || !isWanted ? Date.now() : (before?.doomedAt ?? -Infinity) }];
    });
    this.holdings = new Map(entries);
  }

  /** Everything at Hetzner that Lotse could remove, and whether somebody wants it. */
  private survey(): [string, boolean][] {
    const { sim, network } = this.stack;
    const wantedRoutes = [...this.intent.routes, ...this.bystanders.routes];
    const routes = sim.networks.get(network.id).routes.map(routeName);
    const found = routes.map((route): [string, boolean] => [route, wantedRoutes.includes(route)]);
    for (const balancer of sim.loadBalancers.list()) {
      const users = this.usersOf(balancer);
      const name = `load balancer ${balancer.id}`;
      found.push([name, users.length > 0]);
      for (const { listen_port, destination_port } of balancer.services) {
        const isWanted = users.some(({ ports }) => ports.some(({ nodePort }) => nodePort === destination_port));
        found.push([`listener ${listen_port} of ${name}`, isWanted]);
      }
      const wantedTargets = users.flatMap((user) => this.intent.targetsOf(user));
      for (const target of balancer.targets.map(targetName))
        found.push([`${target} of ${name}`, wantedTargets.includes(target)]);
    }
    return found;
  }
}
