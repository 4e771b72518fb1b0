import { z } from 'zod';
import { parse, type Api, type Reply, type Request } from './api.js';
import { LABEL, type OwnKind } from './project.js';
import type { Quote } from './quote.js';

const attachments = z.array(z.object({ ip: z.string() }));
const health = z.array(z.object({ status: z.string() })).nullish();

export const serverSchema = z.object({ id: z.int(), name: z.string(), private_net: attachments });
const loadBalancerSchema = z.object({
  id: z.int(),
  public_net: z.object({ enabled: z.boolean(), ipv4: z.object({ ip: z.string().nullish() }).nullish() }),
  private_net: attachments,
  services: z.array(
    z.object({
      listen_port: z.int(),
      proxyprotocol: z.boolean(),
      health_check: z.object({
        interval: z.int(),
        timeout: z.int(),
        retries: z.int(),
        http: z.object({ domain: z.string().nullish() }).nullish(),
      }),
    }),
  ),
  targets: z.array(
    z.object({
      type: z.string(),
      server: z.object({ id: z.int() }).nullish(),
      label_selector: z.object({ selector: z.string() }).nullish(),
      health_status: health,
      targets: z.array(z.object({ health_status: health })).nullish(),
    }),
  ),
});

export const loadBalancerReply = z.object({ load_balancer: loadBalancerSchema });
export const networkReply = z.object({ network: z.object({ routes: z.array(z.object({ destination: z.string() })) }) });

type Server = z.infer<typeof serverSchema>;
export type LoadBalancer = z.infer<typeof loadBalancerSchema>;

/** A failure is remembered too, so that nothing is paid for twice. */
function once<Value>(make: () => Promise<Value>): () => Promise<Value> {
  let made: Promise<Value> | undefined;
  return () => (made ??= make());
}

/** Builds the requests for the actions of one resource. */
export class Subject {
  readonly path: string;

  constructor(
    kind: OwnKind,
    readonly id: number,
  ) {
    this.path = `/${kind}/${id}`;
  }

  action(name: string, body: object = {}): Request {
    return [`POST ${this.path}/actions/${name}`, body];
  }
}

/** What the guesses are tried on. Each part is made when it is first needed, and carries the run's label. */
export class Lab {
  private named = 0;

  constructor(
    readonly api: Api,
    readonly quote: Quote,
    private readonly image: string,
    readonly run: string,
  ) {}

  readonly network = once(() => this.newNetwork());
  readonly server = once(() => this.newServer());
  /** For the guesses that need two. The last of them deletes it. */
  readonly spareServer = once(() => this.newServer());

  /** The first reply to the creation of the shared load balancer. */
  readonly loadBalancerCreation = once(async () => {
    const network = (await this.network()).id;
    return this.api.change(...this.loadBalancerRequest({ network }));
  });

  /** The shared load balancer: attached, public, and rid of the listeners and targets of earlier guesses. */
  async loadBalancer(): Promise<Subject> {
    const balancer = created('load_balancers', await this.loadBalancerCreation());
    const { services, targets, private_net, public_net } = await this.look(balancer);
    const network = (await this.network()).id;
    const resets = [
      ...services.map(({ listen_port }) => balancer.action('delete_service', { listen_port })),
      ...targets.map(({ type, server, label_selector }) =>
        balancer.action('remove_target', type === 'server' ? { type, server } : { type, label_selector }),
      ),
      ...(public_net.enabled ? [] : [balancer.action('enable_public_interface')]),
      ...(private_net.length > 0 ? [] : [balancer.action('attach_to_network', { network })]),
    ];
    for (const request of resets) await this.api.change(...request);
    return balancer;
  }

  async look({ path }: Subject): Promise<LoadBalancer> {
    return (await this.api.read(path, loadBalancerReply)).load_balancer;
  }

  newName(): string {
    return `lotse-contract-${this.run}-${++this.named}`;
  }

  /** Every creation is built here, so that none lacks the label. */
  creation(kind: OwnKind, body: object): Request {
    return [`POST /${kind}`, { name: this.newName(), ...body, labels: { [LABEL]: this.run } }];
  }

  async create(kind: OwnKind, body: object): Promise<Subject> {
    return created(kind, await this.api.change(...this.creation(kind, body)));
  }

  loadBalancerRequest(body: object): Request {
    const { location, loadBalancerType } = this.quote;
    const place = { location: location.name, load_balancer_type: loadBalancerType.name };
    return this.creation('load_balancers', { ...place, ...body });
  }

  newNetwork(body: object = {}): Promise<Subject> {
    const subnet = { type: 'cloud', ip_range: '10.0.0.0/24', network_zone: this.quote.location.network_zone };
    return this.create('networks', { ip_range: '10.0.0.0/16', subnets: [subnet], ...body });
  }

  private async newServer(): Promise<Server> {
    const { path } = await this.create('servers', {
      server_type: this.quote.serverType,
      image: this.image,
      location: this.quote.location.name,
      networks: [(await this.network()).id],
      // A public address would be a Primary IP without our label, and would open the server to the internet.
      public_net: { enable_ipv4: false, enable_ipv6: false },
    });
    return (await this.api.read(path, z.object({ server: serverSchema }))).server;
  }
}

export function created(kind: OwnKind, { body }: Reply): Subject {
  const item = parse(z.looseObject({}), body)[kind.slice(0, -1)];
  return new Subject(kind, parse(z.object({ id: z.int() }), item).id);
}
