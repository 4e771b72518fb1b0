// The servers of the pool guide boot and join, and its rollout ends before its history is shown.
import { poolEnv, serversOfPool } from '../pools/groups.js';
import { startKubelets } from '../pools/kubelets.js';
import { waitFor, type Stack } from '../stack/index.js';

const autoscaler = { enabled: true, configMap: 'autoscaler-groups', bootScriptSecrets: ['workers-cloud-init'] };

export const poolScene = {
  env: { ...poolEnv, ROBOT_ENABLED: 'false' },
  stack: { chartValues: { autoscaler, pools: { enabled: true } } },

  async before(command: string, stack: Stack): Promise<undefined> {
    if (command.startsWith('kubectl apply')) startKubelets(stack);
    else if (command.startsWith('lotse status')) await settled(stack, 'ubuntu-24.04');
    else if (command.startsWith('lotse history')) await settled(stack, 'debian-13');
  },
};

async function settled(stack: Stack, imageName: string): Promise<void> {
  const image = stack.sim.fleet.images.find(({ name }) => name === imageName)?.id;
  const isReady = async (): Promise<boolean> => (await stack.lotse.exec(['status', 'pool/workers'])).code === 0;
  await waitFor(`the pool to run ${imageName}`, () => {
    const servers = serversOfPool(stack, 'workers');
    return (
      servers.length === 2 && servers.every((server) => server.image?.id === image && 'lotse/joined' in server.labels)
    );
  });
  await waitFor('the pool to be ready', isReady, { intervalMs: 500 });
}
