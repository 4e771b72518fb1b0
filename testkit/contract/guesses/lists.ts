import { z } from 'zod';
import { ACCEPTED } from '../api.js';
import { Inconclusive, type Guess } from '../guess.js';
import { LABEL, resource } from '../project.js';

const pageSize = z.object({ meta: z.object({ pagination: z.object({ per_page: z.int() }) }) });
const typeLimits = z.object({
  name: z.string(),
  max_services: z.int(),
  max_targets: z.int(),
  max_assigned_certificates: z.int(),
});

export const listGuesses: Guess[] = [
  {
    id: 'page-size',
    claim: 'A page size above 50 is taken as 50.',
    expected: 50,
    async observe({ api }) {
      const reply = await api.send('GET /networks?per_page=51');
      return pageSize.safeParse(reply.body).data?.meta.pagination.per_page ?? api.finish(reply);
    },
  },
  {
    id: 'page-shift',
    claim: 'A deletion between two pages hides an item that still exists.',
    expected: 'hidden',
    async observe(lab) {
      const next = await lab.newNetwork();
      const newest = await lab.newNetwork();
      const page = (n: number): Promise<{ networks: { id: number }[] }> =>
        lab.api.read(`/networks?sort=id:desc&per_page=1&page=${n}`, z.object({ networks: z.array(resource) }));
      const first = await page(1);
      if (first.networks[0]?.id !== newest.id) throw new Inconclusive('the newest network lacks the highest ID');
      await lab.api.change(`DELETE ${newest.path}`);
      return (await page(2)).networks.some(({ id }) => id === next.id) ? 'listed' : 'hidden';
    },
  },
  {
    id: 'selector-negation',
    claim: 'The selectors != and notin match what lacks the key.',
    expected: [true, true],
    async observe(lab) {
      const network = await lab.network();
      const matches = async (term: string): Promise<boolean> => {
        const listed = await lab.api.list('networks', resource, `label_selector=${LABEL},${term}`);
        return listed.some(({ id }) => id === network.id);
      };
      return [await matches('absent!=a'), await matches('absent notin (a,b)')];
    },
  },
  {
    id: 'name-filter',
    claim: "A server's name keeps its upper case, and ?name= tells it from lower case.",
    expected: { asGiven: 1, inLowerCase: 0 },
    async observe(lab) {
      const name = lab.newName().toUpperCase();
      await lab.api.change(`PUT /servers/${(await lab.server()).id}`, { name });
      const find = (wanted: string): Promise<{ name: string | null }[]> =>
        lab.api.list('servers', resource, `name=${wanted}`);
      const asGiven = (await find(name)).filter((server) => server.name === name).length;
      return { asGiven, inLowerCase: (await find(name.toLowerCase())).length };
    },
  },
  {
    id: 'name-uniqueness',
    claim: "Two servers' names may differ in case alone.",
    expected: ACCEPTED,
    async observe(lab) {
      const name = lab.newName();
      await lab.api.change(`PUT /servers/${(await lab.server()).id}`, { name });
      return lab.api.outcome(`PUT /servers/${(await lab.spareServer()).id}`, { name: name.toUpperCase() });
    },
  },
  {
    id: 'type-limits',
    claim: 'lb21 takes 15 listeners, 75 targets and 25 certificates, and lb31 twice that.',
    expected: { lb21: [15, 75, 25], lb31: [30, 150, 50] },
    async observe({ api }) {
      const types = await api.list('load_balancer_types', typeLimits);
      const limitsOf = (wanted: string): number[] =>
        types
          .filter(({ name }) => name === wanted)
          .flatMap((type) => [type.max_services, type.max_targets, type.max_assigned_certificates]);
      return { lb21: limitsOf('lb21'), lb31: limitsOf('lb31') };
    },
  },
];
