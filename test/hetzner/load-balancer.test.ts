import { pino } from 'pino';
import { beforeEach, expect, test } from 'vitest';
import { readPricing } from '../../hetzner/pricing.js';
import { Project } from '../../hetzner/project.js';
import { Transport } from '../../hetzner/transport.js';
import { serverTarget, sim, tcp, useSimulator } from '../simulator/support.js';

useSimulator();

let project: Project;
beforeEach(() => {
  project = new Project(new Transport(sim.cloudUrl, sim.token, pino({ enabled: false })), {
    listServersOnBursts: true,
  });
});

test("a label selector's health says which server each entry is about, and why it is unhealthy", async () => {
  const [a, b] = ['a', 'b'].map((name) => sim.servers.add({ name, labels: { ingress: '' } }).id);
  const targets = [{ type: 'label_selector' as const, label_selector: { selector: 'ingress' } }, serverTarget(a!)];
  const { id } = sim.loadBalancers.add({ name: 'web', services: [tcp(80)], targets });
  sim.loadBalancers.failChecks(({ server }) => server?.id === b, {
    detail: 'unexpected_http_status',
    http_status_code: 503,
  });
  expect((await project.loadBalancers.byId(id, 0))?.targets.map(({ health }) => health)).toEqual([
    [
      { port: 80, server: a, status: 'healthy' },
      { port: 80, server: b, status: 'unhealthy', detail: 'unexpected_http_status', httpStatus: 503 },
    ],
    [{ port: 80, status: 'healthy' }],
  ]);
});

test('a type has its monthly price in each location, and the project a currency', async () => {
  sim.catalog.currency = 'USD';
  const [small] = await project.loadBalancerTypes.get(0);
  expect(small?.monthlyPrices).toMatchObject({ fsn1: { net: 7.5, gross: 8.925 }, ash: { net: 8.5, gross: 10.115 } });
  expect((await readPricing(project.transport)).currency).toBe('USD');
});

test('an odd price is left out, and costs nothing else', async () => {
  sim.faults.editReply({}, ({ load_balancer_types: [small, medium] }) => {
    small.prices[0].price_monthly.net = '';
    delete medium.prices;
  });
  const types = await project.loadBalancerTypes.get(0);
  expect(types.map(({ monthlyPrices }) => Object.keys(monthlyPrices!).length)).toEqual([5, 0, 6]);
});
