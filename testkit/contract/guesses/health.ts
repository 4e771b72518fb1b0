import { MINUTE } from '../../../lib/time.js';
import { Inconclusive, type Guess } from '../guess.js';
import type { Lab, Subject } from '../lab.js';
import { listener, privateTarget, selectorTarget, sshCheck } from './bodies.js';

/** The distinct statuses of the targets that are listed, or of those of one label selector. */
async function statuses(lab: Lab, balancer: Subject, selector?: string): Promise<string[]> {
  const look = async (): Promise<string[]> => {
    const all = (await lab.look(balancer)).targets
      .filter(({ label_selector }) => selector === undefined || label_selector?.selector === selector)
      .flatMap((target) => [target, ...(target.targets ?? [])])
      .flatMap(({ health_status }) => health_status ?? []);
    return [...new Set(all.map(({ status }) => status))];
  };
  return lab.api.poll(look, (seen) => seen.length > 0);
}

async function withHealthy(lab: Lab, target: object): Promise<Subject> {
  const balancer = await lab.loadBalancer();
  await lab.api.change(...balancer.action('add_service', listener(1)));
  await lab.api.change(...balancer.action('add_target', target));
  const isHealthy = (seen: string[]): boolean => seen.join() === 'healthy';
  if (isHealthy(await lab.api.poll(() => statuses(lab, balancer), isHealthy, 3 * MINUTE))) return balancer;
  throw new Inconclusive('the servers did not turn healthy on port 22 in 3 minutes; try another --image');
}

export const healthGuesses: Guess[] = [
  {
    id: 'health-after-update',
    claim: "A changed listener keeps its targets' health until the checks turn it.",
    expected: ['healthy'],
    async observe(lab) {
      const balancer = await withHealthy(lab, privateTarget(await lab.server()));
      await lab.api.change(
        ...balancer.action('update_service', listener(1, { health_check: { ...sshCheck, port: 9 } })),
      );
      return statuses(lab, balancer);
    },
  },
  {
    id: 'health-after-adding-again',
    claim: 'A healthy target that is removed and added again starts as unknown.',
    expected: ['unknown'],
    async observe(lab) {
      const { id } = await lab.server();
      const balancer = await withHealthy(lab, privateTarget({ id }));
      await lab.api.change(...balancer.action('remove_target', { type: 'server', server: { id } }));
      await lab.api.change(...balancer.action('add_target', privateTarget({ id })));
      return statuses(lab, balancer);
    },
  },
  {
    id: 'health-by-selector',
    claim: 'A healthy target starts as unknown under a second label selector.',
    expected: ['unknown'],
    async observe(lab) {
      await lab.server();
      const balancer = await withHealthy(lab, selectorTarget(lab, 0));
      const second = selectorTarget(lab, 1);
      await lab.api.change(...balancer.action('add_target', second));
      return statuses(lab, balancer, second.label_selector.selector);
    },
  },
];
