import { ACCEPTED } from '../api.js';
import type { Guess } from '../guess.js';
import type { Lab } from '../lab.js';
import { route } from './bodies.js';

/** The outcome of adding `added` to the shared network, once that has `existing`. */
async function addRoute(lab: Lab, added: object, existing?: object): Promise<string> {
  const network = await lab.network();
  if (existing) await lab.api.change(...network.action('add_route', existing));
  return lab.api.outcome(...network.action('add_route', added));
}

export const routeGuesses: Guess[] = [
  {
    id: 'route-unused-gateway',
    claim: "A route's gateway need not belong to a server.",
    expected: ACCEPTED,
    observe: (lab) => addRoute(lab, route('10.1.0.0/24')),
  },
  {
    id: 'route-duplicate',
    claim: 'A route that exists already is invalid input.',
    expected: 'invalid_input',
    observe: (lab) => addRoute(lab, route('10.2.0.0/24'), route('10.2.0.0/24')),
  },
  {
    id: 'route-overlap',
    claim: 'A route that overlaps another is invalid input.',
    expected: 'invalid_input',
    observe: (lab) => addRoute(lab, route('10.3.0.0/25'), route('10.3.0.0/24')),
  },
  {
    id: 'route-host-bits',
    claim: 'A destination with host bits is invalid input.',
    expected: 'invalid_input',
    observe: (lab) => addRoute(lab, route('10.4.0.1/24')),
  },
  {
    id: 'route-foreign-gateway',
    claim: "A gateway outside the network's range is invalid input.",
    expected: 'invalid_input',
    observe: (lab) => addRoute(lab, route('10.5.0.0/24', '192.168.0.2')),
  },
  {
    id: 'route-missing',
    claim: 'Deleting a route that does not exist is refused as not found.',
    expected: 'not_found',
    observe: async (lab) => lab.api.outcome(...(await lab.network()).action('delete_route', route('10.6.0.0/24'))),
  },
  {
    id: 'route-default',
    claim: '0.0.0.0/0 overlaps neither earlier nor later routes.',
    expected: [ACCEPTED, ACCEPTED],
    async observe(lab) {
      const network = await lab.newNetwork({ routes: [route('10.1.0.0/24')] });
      return [
        await lab.api.outcome(...network.action('add_route', route('0.0.0.0/0'))),
        await lab.api.outcome(...network.action('add_route', route('10.2.0.0/24'))),
      ];
    },
  },
  {
    id: 'route-limit',
    claim: 'A network takes its 100th route, and no more.',
    expected: [ACCEPTED, 'resource_limit_exceeded'],
    async observe(lab) {
      const nth = (n: number): object => route(`10.1.${n}.0/24`);
      const network = await lab.newNetwork({ routes: Array.from({ length: 99 }, (_, index) => nth(index + 1)) });
      return [
        await lab.api.outcome(...network.action('add_route', nth(100))),
        await lab.api.outcome(...network.action('add_route', nth(101))),
      ];
    },
  },
];
