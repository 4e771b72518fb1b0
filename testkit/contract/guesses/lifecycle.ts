import { ACCEPTED } from '../api.js';
import { Inconclusive, type Guess } from '../guess.js';
import { created, networkReply, serverSchema, type Lab, type LoadBalancer, type Subject } from '../lab.js';
import { resource } from '../project.js';
import { listener, privateTarget, route } from './bodies.js';

async function createWith(lab: Lab, flaw: object): Promise<{ refused: boolean; exists: boolean }> {
  const name = lab.newName();
  const reply = await lab.api.start(...lab.loadBalancerRequest({ name, ...flaw }));
  const outcome = await lab.api.finish(reply);
  if (outcome === 'resource_limit_exceeded') throw new Inconclusive('the account may have no more load balancers');
  const exists = (await lab.api.list('load_balancers', resource, `name=${name}`)).length > 0;
  return { refused: reply.status >= 400, exists };
}

async function changeNetwork(lab: Lab, balancer: Subject, action: string): Promise<void> {
  await lab.api.change(...balancer.action(action, { network: (await lab.network()).id }));
}

/** Reads may lag behind a change, so this gives them a minute. */
function lookUntil(lab: Lab, balancer: Subject, done: (seen: LoadBalancer) => boolean): Promise<LoadBalancer> {
  return lab.api.poll(() => lab.look(balancer), done);
}

export const lifecycleGuesses: Guess[] = [
  {
    id: 'create-bad-target',
    claim: 'One bad target refuses the creation of a load balancer.',
    expected: { refused: true, exists: false },
    // The server has no public address.
    observe: async (lab) => createWith(lab, { targets: [{ type: 'server', server: { id: (await lab.server()).id } }] }),
  },
  {
    id: 'create-bad-listener',
    claim: 'One bad listener refuses the creation of a load balancer.',
    expected: { refused: true, exists: false },
    observe: (lab) => createWith(lab, { services: [listener(1), listener(1)] }),
  },
  {
    id: 'primary-ip-survives',
    claim: 'A Primary IP outlives its load balancer unless it has auto_delete.',
    expected: { withAutoDelete: 404, without: 200 },
    async observe(lab) {
      const { api } = lab;
      const location = lab.quote.location.name;
      const kept = await lab.create('primary_ips', { type: 'ipv4', location, auto_delete: false });
      const dropped = await lab.create('primary_ips', { type: 'ipv6', location, auto_delete: true });
      const reply = await api.change(...lab.loadBalancerRequest({ public_net: { ipv4: kept.id, ipv6: dropped.id } }));
      await api.change(`DELETE ${created('load_balancers', reply).path}`);
      const status = async ({ path }: Subject): Promise<number> => (await api.send(`GET ${path}`)).status;
      const withAutoDelete = await api.poll(
        () => status(dropped),
        (seen) => seen === 404,
      );
      return { withAutoDelete, without: await status(kept) };
    },
  },
  {
    id: 'type-too-small',
    claim: 'A change to a type with too few listeners is refused as an invalid type.',
    expected: 'invalid_load_balancer_type',
    async observe(lab) {
      const { loadBalancerType: small, largerType } = lab.quote;
      const balancer = await lab.loadBalancer();
      await lab.api.change(...balancer.action('change_type', { load_balancer_type: largerType }));
      for (let port = 1; port <= small.max_services + 1; port++) {
        await lab.api.change(...balancer.action('add_service', listener(port)));
      }
      return lab.api.outcome(...balancer.action('change_type', { load_balancer_type: small.name }));
    },
  },
  {
    id: 'server-deletion',
    claim: 'Deleting a server drops its targets and leaves the routes through it.',
    expected: { targets: 0, routes: 1 },
    async observe(lab) {
      const [server, network, balancer] = [await lab.spareServer(), await lab.network(), await lab.loadBalancer()];
      const destination = '10.20.0.0/24';
      await lab.api.change(...network.action('add_route', route(destination, server.private_net[0]?.ip ?? '')));
      await lab.api.change(...balancer.action('add_target', privateTarget(server)));
      await lab.api.change(`DELETE /servers/${server.id}`);
      const { targets } = await lookUntil(lab, balancer, (seen) => seen.targets.length === 0);
      const { routes } = (await lab.api.read(network.path, networkReply)).network;
      return { targets: targets.length, routes: routes.filter((one) => one.destination === destination).length };
    },
  },
  {
    id: 'detach-drops-targets',
    claim: 'Detaching a load balancer from its network drops its private targets.',
    expected: { outcome: ACCEPTED, networks: 0, targets: 0 },
    async observe(lab) {
      const balancer = await lab.loadBalancer();
      await lab.api.change(...balancer.action('add_target', privateTarget(await lab.server())));
      const network = (await lab.network()).id;
      const outcome = await lab.api.outcome(...balancer.action('detach_from_network', { network }));
      const last = await lookUntil(lab, balancer, (seen) => seen.private_net.length + seen.targets.length === 0);
      return { outcome, networks: last.private_net.length, targets: last.targets.length };
    },
  },
  {
    id: 'address-reuse',
    claim: "A network's new member gets the lowest free address, even one that has just been given up.",
    expected: 'the lowest',
    async observe(lab) {
      const balancer = await lab.loadBalancer();
      await changeNetwork(lab, balancer, 'detach_from_network');
      const detached = await lookUntil(lab, balancer, (seen) => seen.private_net.length === 0);
      if (detached.private_net.length > 0) throw new Inconclusive('reads still show the old address');
      await changeNetwork(lab, balancer, 'attach_to_network');
      const taken = (await lab.api.list('servers', serverSchema)).map(({ private_net }) => private_net[0]?.ip);
      const lowest = ['10.0.0.2', '10.0.0.3', '10.0.0.4'].find((ip) => !taken.includes(ip));
      const [given] = (await lookUntil(lab, balancer, (seen) => seen.private_net.length > 0)).private_net;
      return given?.ip === lowest ? 'the lowest' : { given: given?.ip, lowest };
    },
  },
  {
    id: 'detach-then-attach',
    claim: 'Only reads lag behind a detach: the load balancer can be attached again at once.',
    expected: ACCEPTED,
    async observe(lab) {
      const balancer = await lab.loadBalancer();
      await changeNetwork(lab, balancer, 'detach_from_network');
      const attach = balancer.action('attach_to_network', { network: (await lab.network()).id });
      return lab.api.finish(await lab.api.send(...attach));
    },
  },
];
