// Who may read what Lotse serves over HTTP. None of it has a login, and on the host network its port is the Node's.
import type { IncomingMessage } from 'node:http';
import type { Node } from '../kube/objects.js';
import { canonical, contains, isPrivate } from '../plan/syntax/ip.js';

export type NodeAddresses = Pick<Node, 'addresses' | 'podCidrs'>;

const LOOPBACK_HOST = /^(localhost|127\.0\.0\.1|\[::1\])(:\d+)?$/i;

/** A Prometheus in a cluster without a private network scrapes from the public address of its Node or its pod. */
export function isInsideCluster(peer: string, nodes: NodeAddresses[]): boolean {
  const ip = canonical(peer);
  const isOf = ({ addresses, podCidrs }: NodeAddresses): boolean =>
    addresses.some(({ address }) => canonical(address) === ip) || podCidrs.some((range) => contains(range, ip));
  return isLoopback(ip) || isPrivate(ip) || nodes.some(isOf);
}

/**
 * Whether a request comes from this machine, or through `kubectl port-forward`, and was meant for it. A web page can
 * point its own name at 127.0.0.1 (DNS rebinding), but the browser then sends that name as the Host.
 */
export function isLocalRequest({ socket, headers }: IncomingMessage): boolean {
  return isLoopback(canonical(socket.remoteAddress ?? '')) && LOOPBACK_HOST.test(headers.host ?? '');
}

function isLoopback(ip: string): boolean {
  return ip === '::1' || contains('127.0.0.0/8', ip);
}
