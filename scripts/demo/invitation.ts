import { fileURLToPath } from 'node:url';
import type { Stack } from '../../testkit/stack/index.js';
import { heading, note, print } from './print.js';
import { HCCM } from './story.js';

const COMMAND = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

/** Says how to reach the demo's cluster from another terminal, and what to do to it. */
export function invite({ cluster, lotse, sim }: Stack): void {
  heading('Everything stays up until Ctrl-C. In another terminal:');
  // With the endpoints set, neither `hcloud` nor `lotse` can reach Hetzner itself.
  const variables = Object.entries(lotse.env).filter(([name]) => /^(HCLOUD|ROBOT|TEMPORAL|LOTSE_KEEP)_/.test(name));
  for (const [name, value = ''] of [['KUBECONFIG', cluster.kubeconfig], ...variables])
    note(`export ${name}=${quoted(value)}`);
  note(`lotse() { node ${quoted(COMMAND)} "$@"; }`);

  const annotate = 'kubectl annotate --overwrite service web';
  const gateway = sim.servers.get('node-1').private_net[0]?.ip ?? '';
  const ideas = {
    'Delete a route': [
      `hcloud network remove-route cluster --destination 10.244.0.0/24 --gateway ${gateway}`,
      'lotse resync node-1 --wait',
    ],
    'Mistype a selector, then take it back': [
      `${annotate} ${HCCM}/node-selector=rolle=edge`,
      `${annotate} ${HCCM}/node-selector-`,
    ],
    'Switch to private addresses, which the firewall still shuts, then take it back': [
      `${annotate} ${HCCM}/use-private-ip=true`,
      `${annotate} ${HCCM}/use-private-ip-`,
    ],
    'Remove a target while Lotse is paused': [
      'lotse pause default/web',
      'hcloud load-balancer remove-target web --server node-2',
      'lotse resync default/web --wait',
      'lotse resume default/web',
    ],
    'Move the load balancer to Helsinki': [`${annotate} lotse/move=true lotse/move-overlap=30s ${HCCM}/location=hel1`],
  };
  heading('Five things to break. After each, ask `lotse status` and `lotse history --since 1m`');
  for (const [index, [idea, commands]] of Object.entries(ideas).entries()) {
    print('');
    note(`# ${index + 1}. ${idea}`);
    for (const command of commands) note(command);
  }
}

function quoted(value: string): string {
  return `'${value.replaceAll("'", String.raw`'\''`)}'`;
}
