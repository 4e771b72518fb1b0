// The cluster that the guides and their examples assume.
import { isTainted, waitFor, type Stack } from '../stack/index.js';
import type { LotseSettings } from '../stack/lotse.js';

/** No location is given, as after the README's install. */
export const guideSettings: LotseSettings = {
  env: {
    HCLOUD_LOAD_BALANCERS_LOCATION: undefined,
    ROBOT_ENABLED: 'true',
    ROBOT_USER: '#ws+simulator',
    ROBOT_PASSWORD: 'simulator',
  },
};

/** Three Cloud Nodes, and perhaps a Robot Node on a vSwitch. Resolves once Lotse has initialised them. */
export async function joinGuideNodes(stack: Stack, { withRobot = false } = {}): Promise<void> {
  const { sim, kube, network } = stack;
  sim.networks.edit(network.id, (edited) =>
    Object.assign(edited, { ip_range: '10.0.0.0/8', subnets: [], expose_routes_to_vswitch: true }),
  );
  sim.networks.addSubnet(network.id, { ip_range: '10.0.0.0/24' });
  for (const name of ['node-1', 'node-2', 'node-3']) await stack.join(name);
  if (withRobot) {
    sim.networks.addSubnet(network.id, { ip_range: '10.0.100.0/24', type: 'vswitch', vswitch_id: 4711 });
    sim.robot.add({ server_name: 'metal-1' });
    await kube.createNode('metal-1', { nodeIP: '10.0.100.2', podCIDR: '10.244.200.0/24' });
  }
  await waitFor('the Nodes to be initialised', async () => !(await kube.listNodes()).some(isTainted));
}
