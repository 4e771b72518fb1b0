import { ACCEPTED } from '../api.js';
import type { Guess } from '../guess.js';
import { privateTarget, selectorTarget } from './bodies.js';

export const targetGuesses: Guess[] = [
  {
    id: 'target-missing',
    claim: 'Removing a server that is no target answers 404 load_balancer_target_not_found.',
    expected: [404, 'load_balancer_target_not_found'],
    async observe(lab) {
      const target = { type: 'server', server: { id: (await lab.server()).id } };
      const reply = await lab.api.start(...(await lab.loadBalancer()).action('remove_target', target));
      return [reply.status, await lab.api.finish(reply)];
    },
  },
  {
    id: 'selector-unreachable',
    claim: 'A label selector for public targets is accepted, and leaves out servers without a public address.',
    expected: { outcome: ACCEPTED, matches: 0 },
    async observe(lab) {
      await lab.server();
      const balancer = await lab.loadBalancer();
      const target = { ...selectorTarget(lab, 0), use_private_ip: false };
      const outcome = await lab.api.outcome(...balancer.action('add_target', target));
      return { outcome, matches: (await lab.look(balancer)).targets.flatMap(({ targets }) => targets ?? []).length };
    },
  },
  {
    id: 'selector-limit',
    claim: 'Each match of each label selector counts toward the target limit, even where selectors overlap.',
    expected: 'resource_limit_exceeded',
    async observe(lab) {
      const servers = [await lab.server(), await lab.spareServer()];
      const balancer = await lab.loadBalancer();
      const fitting = Math.floor(lab.quote.loadBalancerType.max_targets / servers.length);
      for (let n = 0; n < fitting; n++) await lab.api.change(...balancer.action('add_target', selectorTarget(lab, n)));
      return lab.api.outcome(...balancer.action('add_target', selectorTarget(lab, fitting)));
    },
  },
  {
    id: 'private-keeps-address',
    claim: 'A load balancer still lists its public address once the public interface is off.',
    expected: { enabled: false, listed: true },
    async observe(lab) {
      const balancer = await lab.loadBalancer();
      await lab.api.change(...balancer.action('add_target', privateTarget(await lab.server())));
      await lab.api.change(...balancer.action('disable_public_interface'));
      const { enabled, ipv4 } = (await lab.look(balancer)).public_net;
      return { enabled, listed: Boolean(ipv4?.ip) };
    },
  },
];
