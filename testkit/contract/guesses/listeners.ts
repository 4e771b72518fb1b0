import { ACCEPTED } from '../api.js';
import type { Guess } from '../guess.js';
import type { Lab, LoadBalancer } from '../lab.js';
import { listener, sshCheck } from './bodies.js';

type Listener = LoadBalancer['services'][number];

export async function addListener(lab: Lab, changes: object): Promise<string> {
  return lab.api.outcome(...(await lab.loadBalancer()).action('add_service', listener(1, changes)));
}

/** Adds a listener and perhaps updates it. Gives what `pick` reads from it then, or the code of a refusal. */
async function readBack(
  lab: Lab,
  pick: (stored: Listener) => unknown,
  added: object,
  update?: object,
): Promise<unknown> {
  const balancer = await lab.loadBalancer();
  let outcome = await lab.api.outcome(...balancer.action('add_service', listener(1, added)));
  if (update && outcome === ACCEPTED) {
    outcome = await lab.api.outcome(...balancer.action('update_service', { listen_port: 1, ...update }));
  }
  if (outcome !== ACCEPTED) return outcome;
  const [stored] = (await lab.look(balancer)).services;
  return stored ? pick(stored) : 'no listener';
}

export const listenerGuesses: Guess[] = [
  {
    id: 'check-defaults',
    claim: 'A health check needs only a protocol and a port. It then runs every 15 s, waits 10 s and retries 3 times.',
    expected: [15, 10, 3],
    observe: (lab) =>
      readBack(lab, ({ health_check: check }) => [check.interval, check.timeout, check.retries], {
        health_check: { protocol: 'tcp', port: 22 },
      }),
  },
  {
    id: 'check-timeout',
    claim: "A health check's timeout may not exceed its interval.",
    expected: 'invalid_input',
    observe: (lab) => addListener(lab, { health_check: { ...sshCheck, timeout: 16 } }),
  },
  {
    id: 'check-https',
    claim: 'A health check may not have the protocol https.',
    expected: 'invalid_input',
    observe: (lab) => addListener(lab, { health_check: { ...sshCheck, protocol: 'https' } }),
  },
  {
    id: 'check-empty-domain',
    claim: "A health check's empty domain reads as none.",
    expected: null,
    observe: (lab) =>
      readBack(lab, ({ health_check }) => health_check.http?.domain ?? null, {
        health_check: { ...sshCheck, protocol: 'http', http: { domain: '', path: '/' } },
      }),
  },
  {
    id: 'update-keeps-fields',
    claim: 'update_service keeps the fields that it is not given.',
    expected: { proxyprotocol: true, interval: 20 },
    observe: (lab) =>
      readBack(
        lab,
        ({ proxyprotocol, health_check: { interval } }) => ({ proxyprotocol, interval }),
        { proxyprotocol: true, health_check: { ...sshCheck, interval: 20 } },
        { destination_port: 10 },
      ),
  },
  {
    id: 'foreign-fields',
    claim: 'A TCP listener is accepted with HTTP settings.',
    expected: ACCEPTED,
    observe: (lab) => addListener(lab, { http: { sticky_sessions: true } }),
  },
  {
    id: 'listener-missing',
    claim: 'Deleting a listener that does not exist is refused as not found.',
    expected: 'not_found',
    observe: async (lab) => lab.api.outcome(...(await lab.loadBalancer()).action('delete_service', { listen_port: 1 })),
  },
];
