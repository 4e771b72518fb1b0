// Request bodies that guesses of several subjects send.
import type { Lab } from '../lab.js';
import { LABEL } from '../project.js';

/** Port 22 is the one that a fresh server answers on. */
export const sshCheck = { protocol: 'tcp', port: 22, interval: 15, timeout: 10, retries: 3 };

/** It forwards to a closed port, so that the load balancer opens no way into the servers. */
export function listener(port: number, changes: object = {}): object {
  const ports = { listen_port: port, destination_port: 9 };
  return { protocol: 'tcp', ...ports, proxyprotocol: false, health_check: sshCheck, ...changes };
}

export function privateTarget({ id }: { id: number }): object {
  return { type: 'server', server: { id }, use_private_ip: true };
}

interface SelectorTarget {
  type: 'label_selector';
  label_selector: { selector: string };
  use_private_ip: boolean;
}

/** Each `variant` gives another selector, and all of them match every server of the run. */
export function selectorTarget({ run }: Lab, variant: number): SelectorTarget {
  const selector = `${LABEL}=${run},!unused-${variant}`;
  return { type: 'label_selector', label_selector: { selector }, use_private_ip: true };
}

/** Through an address in the subnet that no server has. */
export function route(destination: string, gateway = '10.0.0.200'): object {
  return { destination, gateway };
}
