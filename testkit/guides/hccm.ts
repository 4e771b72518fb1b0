import type { Stack } from '../stack/index.js';
import { clusterCidr } from '../stack/pod-cidrs.js';

/** HCCM's Deployment and Secret, for `--from-cluster` to read. Nothing runs it, and its endpoints are the simulator's. */
export async function addHccmDeployment({ kube, sim, network }: Stack): Promise<void> {
  const name = 'hcloud-cloud-controller-manager';
  const fromSecret = (variable: string, key: string): object => ({
    name: variable,
    valueFrom: { secretKeyRef: { name: 'hcloud', key } },
  });
  const container = {
    name,
    image: `hetznercloud/${name}:v1.35.0`,
    args: ['--cloud-provider=hcloud', '--leader-elect=false', `--cluster-cidr=${clusterCidr}`],
    env: [
      fromSecret('HCLOUD_TOKEN', 'token'),
      fromSecret('HCLOUD_NETWORK', 'network'),
      { name: 'HCLOUD_ENDPOINT', value: sim.cloudUrl },
      { name: 'ROBOT_ENDPOINT', value: sim.robotUrl },
    ],
  };
  const labels = { app: name };
  const spec = {
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: { containers: [container] } },
  };
  const stringData = { token: sim.token, network: network.name };
  await kube.apply(
    [
      { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'hcloud' }, stringData },
      { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name }, spec },
    ],
    { namespace: 'kube-system' },
  );
}
