// A command prefers a Lotse on its own machine, as in Lotse's pod, unless an option names a cluster.
import { once } from 'node:events';
import { connect } from 'node:net';

export interface ClusterChoice {
  kubeconfig?: string;
  context?: string;
  /** Where Lotse's pods are. */
  namespace?: string;
}

export function namesCluster({ context, kubeconfig, namespace }: ClusterChoice): boolean {
  return Boolean(context ?? kubeconfig ?? namespace);
}

/** Quicker than a request, which a client would retry for seconds. */
export async function isListening(address: string): Promise<boolean> {
  const [host, port] = address.split(':');
  const socket = connect(Number(port), host);
  const [result] = await Promise.allSettled([once(socket, 'connect')]);
  socket.destroy();
  return result.status === 'fulfilled';
}
