import { z } from 'zod';
import { ACCEPTED, isBusy, parse, type Api, type Reply, type Request } from '../api.js';
import { Inconclusive, type Guess } from '../guess.js';
import { loadBalancerReply, networkReply } from '../lab.js';
import { listener, route } from './bodies.js';

const tooQuick = 'the action ended too soon';

/** The reply to `second`, which is sent while the action of `first` runs. */
async function during(api: Api, first: Request, second: Request): Promise<Reply> {
  const started = await api.start(...first);
  const reply = await api.send(...second);
  const overlapped = isBusy(reply) || (started.action && (await api.refresh(started.action)).status === 'running');
  const outcome = await api.finish(started);
  await api.finish(reply);
  if (outcome !== ACCEPTED) throw new Error(`${first[0]}: ${outcome}`);
  if (!overlapped) throw new Inconclusive(tooQuick);
  return reply;
}

export async function outcomeDuring(api: Api, first: Request, second: Request): Promise<string> {
  return api.finish(await during(api, first, second));
}

export const actionGuesses: Guess[] = [
  {
    id: 'change-shows-at-once',
    claim: 'A route shows while its action is still running.',
    expected: true,
    async observe(lab) {
      const network = await lab.network();
      const destination = '10.10.0.0/24';
      const { body } = await during(lab.api, network.action('add_route', route(destination)), [`GET ${network.path}`]);
      return parse(networkReply, body).network.routes.some((one) => one.destination === destination);
    },
  },
  {
    id: 'addresses-show-late',
    claim: 'A new load balancer shows no addresses while its action is running.',
    expected: { public: false, private: false },
    async observe(lab) {
      const { action, body } = await lab.loadBalancerCreation();
      if (action?.status !== 'running') throw new Inconclusive(tooQuick);
      const { public_net, private_net } = parse(loadBalancerReply, body).load_balancer;
      return { public: Boolean(public_net.ipv4?.ip), private: private_net.length > 0 };
    },
  },
  {
    id: 'busy-network',
    claim: 'A network that is adding a route answers another with a conflict.',
    expected: 'conflict',
    async observe(lab) {
      const network = await lab.network();
      const add = (destination: string): Request => network.action('add_route', route(destination));
      return outcomeDuring(lab.api, add('10.11.0.0/24'), add('10.12.0.0/24'));
    },
  },
  {
    id: 'busy-load-balancer',
    claim: 'A load balancer that is adding a listener is locked for another.',
    expected: 'locked',
    async observe(lab) {
      const balancer = await lab.loadBalancer();
      const add = (port: number): Request => balancer.action('add_service', listener(port));
      return outcomeDuring(lab.api, add(1), add(2));
    },
  },
  {
    id: 'busy-update',
    claim: 'A load balancer that is adding a listener answers a PUT with a conflict.',
    expected: 'conflict',
    async observe(lab) {
      const balancer = await lab.loadBalancer();
      const rename: Request = [`PUT ${balancer.path}`, { name: lab.newName() }];
      return outcomeDuring(lab.api, balancer.action('add_service', listener(1)), rename);
    },
  },
  {
    id: 'busy-alone',
    claim: 'A network that is adding a route does not keep its load balancer busy.',
    expected: ACCEPTED,
    async observe(lab) {
      const balancer = await lab.loadBalancer();
      const addRoute = (await lab.network()).action('add_route', route('10.13.0.0/24'));
      return outcomeDuring(lab.api, addRoute, balancer.action('add_service', listener(1)));
    },
  },
  {
    id: 'actions-without-id',
    claim: 'GET /actions without an ID answers 410.',
    expected: 410,
    observe: async ({ api }) => (await api.send('GET /actions')).status,
  },
  {
    id: 'actions-cap',
    claim: 'GET /actions with 26 IDs gives 25 actions and no error.',
    expected: 25,
    async observe(lab) {
      const balancer = await lab.loadBalancer();
      const query = new URLSearchParams();
      for (let n = 0; n < 26; n++) {
        const type = n % 2 === 0 ? 'least_connections' : 'round_robin';
        const { action } = await lab.api.change(...balancer.action('change_algorithm', { type }));
        query.append('id', String(action?.id));
      }
      const reply = await lab.api.send(`GET /actions?${String(query)}`);
      const listed = z.object({ actions: z.array(z.unknown()) }).safeParse(reply.body).data;
      return listed?.actions.length ?? lab.api.finish(reply);
    },
  },
];
