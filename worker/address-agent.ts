// Keeps the Floating and failover IPs that this Node may get on its interface. Hetzner's gateway asks for an address by
// ARP, which kube-proxy's rules do not answer. This runs on every Node, so it loads neither Temporal nor Hetzner's client.
import type { Logger } from 'pino';
import type { KubeApi } from '../kube/api.js';
import { nodeSchema, serviceSchema } from '../kube/objects.js';
import { Store } from '../kube/store.js';
import { Batcher } from '../lib/batcher.js';
import { messageOf } from '../lib/errors.js';
import { pause, repeat, SECOND } from '../lib/time.js';
import { planHostChanges } from '../plan/service/address/host-changes.js';
import { addressesOnHost } from '../plan/service/address/on-host.js';
import { addAddress, readHost, removeAddress } from './host-addresses.js';

export interface AgentOptions {
  node: string;
  interface?: string;
}

/** A network manager that reconfigures an interface drops the addresses that it does not know. */
const RECHECK_INTERVAL = 5 * SECOND;

/** Runs until `signal` aborts, and then leaves the addresses in place, so that an upgrade costs no traffic. */
export async function runAgent(api: KubeApi, options: AgentOptions, log: Logger, signal: AbortSignal): Promise<void> {
  const { devices } = await readHost(options.interface);
  log.info({ node: options.node, interfaces: devices }, 'Address agent started');

  const nodes = new Store(api, '/api/v1/nodes', nodeSchema, log, `metadata.name=${options.node}`);
  const services = new Store(api, '/api/v1/services', serviceSchema, log);
  for (const store of [nodes, services]) void store.watch(signal);
  // Until both are listed, every address would seem unwanted.
  while (!nodes.isLoaded || !services.isLoaded) {
    if (signal.aborted) return;
    await pause(100, signal);
  }

  const wantedNow = (): string[] => {
    const node = nodes.get(options.node);
    return node ? addressesOnHost(node, services.all) : [];
  };
  let wanted: string[] = [];
  let reported: string[] = [];
  const passes = new Batcher<void, void>(async () => {
    wanted = wantedNow();
    const problems = await converge(wanted, options.interface, log).catch((error: unknown) => [messageOf(error)]);
    if (!nodes.get(options.node)) problems.push(`there is no Node ${options.node}: give this host's Node with --node`);
    for (const reason of problems.filter((one) => !reported.includes(one))) log.warn({ reason }, 'Addresses are amiss');
    reported = problems;
  });
  for (const store of [nodes, services]) {
    store.onChange(() => {
      if (wantedNow().join() !== wanted.join()) void passes.submit();
    });
  }
  await repeat(RECHECK_INTERVAL, signal, () => passes.submit());
}

/** Returns what went wrong. One address that fails holds up no other. */
async function converge(wanted: string[], device: string | undefined, log: Logger): Promise<string[]> {
  const { add, remove, unplaced } = planHostChanges(wanted, await readHost(device));
  const problems = unplaced.map((ip) => `the host has no default route for ${ip}: add one, or give --interface`);
  for (const [addresses, change, done] of [
    [add, addAddress, 'Address added'],
    [remove, removeAddress, 'Address removed'],
  ] as const) {
    for (const address of addresses) {
      await change(address).then(
        () => log.info(address, done),
        (error: unknown) => problems.push(messageOf(error).trim()),
      );
    }
  }
  return problems;
}
