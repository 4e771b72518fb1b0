// The part of a run that main.ts starts in a network namespace of its own.
import assert from 'node:assert/strict';
import { reportFailure } from '../../scripts/image/host.js';
import { isTainted, startStack, waitFor, type Stack } from '../stack/index.js';
import {
  addMachine,
  hasAddress,
  hasRulesFor,
  memoryOf,
  PORT,
  preparePrograms,
  programsOf,
  type Machine,
} from './machine.js';
import { ask, exposeToNodes, ip, routeFloatingIps, sourcesOf, startGateway } from './network.js';

const FLOATING_IPS = ['ipv4', 'ipv6'] as const;
/** An address that an operator has put on the interface by hand. */
const FOREIGN = '203.0.113.99';

function say(claim: string): void {
  console.log(`${(performance.now() / 1000).toFixed(1).padStart(6)} s  ${claim}`);
}

async function until<T>(claim: string, check: Parameters<typeof waitFor<T>>[1]): Promise<T> {
  const result = await waitFor(`this: ${claim}`, check, { intervalMs: 250 });
  say(claim);
  return result;
}

/** Under `externalTrafficPolicy: Local` only the holder's own pod answers, so an answer tells the way that it took. */
async function createService({ sim, kube }: Stack, machines: Machine[]): Promise<void> {
  for (const type of FLOATING_IPS) sim.floatingIps.add({ name: type, type, labels: { 'lotse/allow': 'default' } });
  const port = { name: 'udp', protocol: 'UDP', port: PORT };
  await kube.createService('echo', {
    annotations: { 'lotse/floating-ip': FLOATING_IPS.join() },
    ports: [port],
    spec: { externalTrafficPolicy: 'Local', ipFamilyPolicy: 'RequireDualStack' },
  });
  await kube.apply(
    FLOATING_IPS.map((family) => ({
      apiVersion: 'discovery.k8s.io/v1',
      kind: 'EndpointSlice',
      metadata: { name: `echo-${family}`, labels: { 'kubernetes.io/service-name': 'echo' } },
      addressType: family.replace('ip', 'IP'),
      ports: [port],
      endpoints: machines.map(({ name, pod }) => ({ addresses: [pod[family]], nodeName: name })),
    })),
  );
}

async function play(stack: Stack, machines: Machine[]): Promise<void> {
  const { sim, kube } = stack;
  const holderOf = (address: string): Machine | undefined => {
    const { server } = sim.floatingIps.get(address.includes(':') ? 'ipv6' : 'ipv4');
    return machines.find(({ name }) => sim.servers.get(name).id === server);
  };
  const isAnswered = async (address: string): Promise<boolean> => {
    const answer = await ask(address, PORT);
    return answer !== undefined && answer === holderOf(address)?.name;
  };

  await stack.lotse.start();
  await until('Lotse has initialised the Nodes', async () => !(await kube.listNodes()).some(isTainted));
  await Promise.all(machines.flatMap(({ kubeProxy, backEnd }) => [kubeProxy.start(), backEnd.start()]));
  await createService(stack, machines);
  const addresses = await until('Lotse has assigned a Floating IP of each family', async () => {
    const shown = (await kube.getService('echo'))?.status?.loadBalancer?.ingress?.flatMap((one) => one.ip ?? []);
    return shown?.length === FLOATING_IPS.length && shown.every(holderOf) && shown;
  });
  await until('kube-proxy has rules for them', () =>
    machines.every((one) => addresses.every((address) => hasRulesFor(one, address))),
  );

  for (const address of addresses) {
    await until(`without the agent, the gateway asks for ${address} in vain, and no datagram arrives`, async () => {
      assert.equal(await ask(address, PORT), undefined, 'a datagram has arrived without the agent');
      return ip(undefined, `neighbour show ${address}`).includes('FAILED');
    });
  }

  for (const { name } of machines) ip(name, `address add ${FOREIGN} dev eth0`);
  await Promise.all(machines.map(({ agent }) => agent.start()));
  for (const address of addresses)
    await until(`with it, the holder's pod answers at ${address}`, () => isAnswered(address));
  await until('the other Node is prepared', () =>
    machines.every((one) => addresses.every((address) => hasAddress(one, address))),
  );
  for (const { name, own } of machines) assert.deepEqual(sourcesOf(name), Object.values(own));
  say("the Nodes' own traffic keeps their own addresses");

  const first = sim.floatingIps.get('ipv4').ip;
  const holder = holderOf(first);
  const survivor = machines.find((one) => one !== holder);
  assert(holder && survivor);
  ip(holder.name, 'link set eth0 down');
  await Promise.all(programsOf(holder).map((program) => program.kill()));
  sim.servers.update(holder.name, { status: 'off' });
  assert.equal(await ask(first, PORT), undefined, 'a dead Node has answered');
  await kube.setReady(holder.name, 'Unknown');
  say(`the holder ${holder.name} is dead, and its Node not Ready`);
  for (const address of addresses) {
    await until(
      `the pod of ${survivor.name} answers at ${address}`,
      async () => (await ask(address, PORT)) === survivor.name,
    );
  }

  ip(survivor.name, `address delete ${first}/32 dev eth0`);
  await until('the agent puts back an address that the host has dropped', () => hasAddress(survivor, first));
  const { resident, own } = memoryOf(survivor.agent);
  say(`the agent has ${resident} MB resident, ${own} MB of them its own`);

  assert.equal(await survivor.agent.stop(), 0);
  for (const address of addresses) assert(await isAnswered(address), `${address} has gone with the agent`);
  ip(survivor.name, `address delete ${first}/32 dev eth0`);
  await survivor.agent.start();
  await waitFor('the new agent to act', () => hasAddress(survivor, first));
  assert.equal(await survivor.agent.stop(), 0);
  assert.doesNotMatch(survivor.agent.output, /Address removed/);
  say('a restart of the agent removes no address');
  await kube.deleteService('echo');
  await until('the Service is deleted', async () => !(await kube.getService('echo')));
  await survivor.agent.start();
  await until(
    "a new agent removes its forerunner's addresses",
    () => !addresses.some((one) => hasAddress(survivor, one)),
  );
  for (const address of [FOREIGN, survivor.own.ipv4, survivor.own.ipv6])
    assert(hasAddress(survivor, address), `${address} is gone`);
  assert.doesNotMatch(survivor.agent.output, /"level":"(warn|error)"/);
  say('and no others');
}

async function main(kubeProxy: string): Promise<void> {
  startGateway();
  const stack = await startStack();
  const machines: Machine[] = [];
  try {
    routeFloatingIps(stack.sim);
    await exposeToNodes(stack.cluster.port);
    const programs = await preparePrograms(stack, kubeProxy);
    for (const name of ['a', 'b']) machines.push(await addMachine(stack, programs, name, machines.length + 1));
    await play(stack, machines);
    console.log('The proof has passed.');
  } catch (error) {
    for (const program of [stack.lotse, ...machines.flatMap(programsOf)]) console.error(`${program.tail(15)}\n`);
    throw error;
  } finally {
    await Promise.all(machines.flatMap(programsOf).map((program) => program.close()));
    await stack.stop();
  }
}

await reportFailure(() => main(process.argv[2] ?? ''));
// A dead Node never closes its connections.
process.exit();
