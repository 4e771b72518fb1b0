// The wires. This process's own namespace is the internet and Hetzner's gateway; each Node and each pod has another.
//
//   client -- gateway -+- eth0 [ Node a ] pod -- eth0 [ a-pod ]
//                      +- eth0 [ Node b ] pod -- eth0 [ b-pod ]
import { execFileSync } from 'node:child_process';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { connect, createServer, isIPv4 } from 'node:net';
import { networkInterfaces } from 'node:os';
import { SECOND } from '../../lib/time.js';
import type { Server, Simulator } from '../../simulator/index.js';
import { loopback } from '../stack/ports.js';

export const GATEWAY = '172.31.1.1';
const CLIENT = { ipv4: '192.0.2.1', ipv6: '2001:db8:c::1' };

export interface Addresses {
  ipv4: string;
  ipv6: string;
}

/** Runs `ip` with the words of each line, in a namespace or else in this one. */
export function ip(namespace: string | undefined, ...lines: string[]): string {
  const where = namespace ? ['-netns', namespace] : [];
  return lines.map((line) => execFileSync('ip', [...where, ...line.split(' ')], { encoding: 'utf8' })).join('');
}

/** Must come first: it refuses to touch a namespace that is not the run's own. */
export function startGateway(): void {
  if (Object.keys(networkInterfaces()).length > 0) throw new Error('this is no new network namespace: run main.ts');
  // The names of the namespaces then end with the run.
  execFileSync('mount', ['--types=tmpfs', 'tmpfs', '/run']);
  ip(undefined, 'link set lo up', ...[GATEWAY, CLIENT.ipv4, CLIENT.ipv6].map((one) => `address add ${one} dev lo`));
}

/** The gateway sends a Floating IP down its holder's link, and asks there who has it: by ARP, or its like in IPv6. */
export function routeFloatingIps(sim: Simulator): void {
  sim.floatingIps.onAssign(({ ip: range, server }) =>
    ip(
      undefined,
      server === null ? `route delete ${range}` : `route replace ${range} dev to-${sim.servers.get(server).name}`,
    ),
  );
}

/** Lets the Nodes reach a port on this namespace's loopback. */
export async function exposeToNodes(port: number): Promise<void> {
  const server = createServer((client) => {
    const upstream = connect(port, loopback);
    client.on('error', () => upstream.destroy()).pipe(upstream);
    upstream.on('error', () => client.destroy()).pipe(client);
  });
  await once(server.listen(port, GATEWAY).unref(), 'listening');
}

/** Gives the server a namespace of its name, set up as Hetzner's images do it, with one pod behind it. */
export function plugIn({ name, public_net }: Server, index: number): { own: Addresses; pod: Addresses } {
  const own = { ipv4: public_net.ipv4?.ip ?? '', ipv6: public_net.ipv6?.ip.replace('/64', '1') ?? '' };
  const pod = { ipv4: `10.244.${index}.2`, ipv6: `fd00:244:${index}::2` };
  ip(undefined, `netns add ${name}`, `netns add ${name}-pod`);
  ip(undefined, `netns exec ${name} sysctl -qw net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1`);
  link(undefined, `to-${name}`, name, own, GATEWAY);
  link(name, 'pod', `${name}-pod`, pod, own.ipv4);
  return { own, pod };
}

/** A cable from a router's `device` to the `eth0` of a host, which gets these addresses and its default routes. */
function link(router: string | undefined, device: string, host: string, { ipv4, ipv6 }: Addresses, via: string): void {
  ip(router, `link add ${device} type veth peer name eth0 netns ${host}`, `link set ${device} up`);
  ip(
    router,
    `address add fe80::1/64 dev ${device} nodad`,
    `route add ${ipv4} dev ${device}`,
    `route add ${ipv6} dev ${device}`,
  );
  ip(
    host,
    'link set lo up',
    'link set eth0 up',
    `address add ${ipv4} dev eth0`,
    `address add ${ipv6}/64 dev eth0 nodad`,
  );
  ip(host, `route add default via ${via} dev eth0 onlink`, '-6 route add default via fe80::1 dev eth0');
}

/** Sends one datagram from the client, and gives the answer if one comes from that very address within a second. */
export async function ask(address: string, port: number): Promise<string | undefined> {
  const socket = createSocket(isIPv4(address) ? 'udp4' : 'udp6');
  try {
    await once(socket.bind(0, isIPv4(address) ? CLIENT.ipv4 : CLIENT.ipv6), 'listening');
    socket.connect(port, address);
    await once(socket, 'connect');
    socket.send('who is there?');
    return String((await once(socket, 'message', { signal: AbortSignal.timeout(SECOND) }))[0]);
  } catch {
    return undefined;
  } finally {
    socket.close();
  }
}

/** The source addresses that a Node picks for its own traffic. */
export function sourcesOf(node: string): string[] {
  return Object.values(CLIENT).map((client) => /src (\S+)/.exec(ip(node, `route get ${client}`))?.[1] ?? '');
}
