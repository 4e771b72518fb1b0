// The control plane runs beside the guest: emulating it too would take most of the time, and test nothing of Lotse's.
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Child, cleanEnvironment } from '../stack/child.js';
import { createEtcd } from '../stack/etcd.js';
import { Kube } from '../stack/kube.js';
import { waitFor } from '../stack/wait.js';
import { clusterCIDR, nodeName, outsideIP, ports } from './addresses.js';

export interface ControlPlane {
  kube: Kube;
  /** The path of the admin's. */
  kubeconfig: string;
  /** The kubeconfigs of the kubelet and of kube-proxy, by file name. */
  nodeFiles: Record<string, string>;
}

const url = `https://${outsideIP}:${ports.apiServer}`;

/** Its programs end with this process. */
export async function startControlPlane(programs: string, dir: string, logs: string): Promise<ControlPlane> {
  const start = (name: string, args: string[]): Child =>
    new Child({ command: join(programs, name), args, env: cleanEnvironment(dir) }, (text) =>
      appendFileSync(join(logs, `${name}.log`), text),
    );
  const tokenFile = join(dir, 'tokens.csv');
  const addUser = (name: string, group: string): string => {
    const token = randomUUID();
    appendFileSync(tokenFile, `${token},${name},${name},${group}\n`);
    return token;
  };
  const admin = addUser('admin', 'system:masters');
  const kubelet = addUser(`system:node:${nodeName}`, 'system:nodes');
  const proxy = addUser('system:kube-proxy', 'system:authenticated');
  const signingKey = join(dir, 'service-account.key');
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  writeFileSync(signingKey, privateKey.export({ type: 'sec1', format: 'pem' }));

  const { etcd, url: etcdUrl } = await createEtcd(dir);
  await etcd.start();
  start('kube-apiserver', [
    ...[`--etcd-servers=${etcdUrl}`, `--cert-dir=${dir}`, `--token-auth-file=${tokenFile}`],
    ...[`--bind-address=${outsideIP}`, `--advertise-address=${outsideIP}`, `--secure-port=${ports.apiServer}`],
    ...['--authorization-mode=Node,RBAC', '--enable-admission-plugins=NodeRestriction'],
    ...['--service-cluster-ip-range=10.96.0.0/16', '--kubelet-preferred-address-types=InternalIP'],
    ...['key-file', 'signing-key-file'].map((flag) => `--service-account-${flag}=${signingKey}`),
    `--service-account-issuer=${url}`,
  ]);
  // The server signs its own certificate, for its address and that of the Service `kubernetes`.
  const caFile = join(dir, 'apiserver.crt');
  const kube = new Kube({ url, token: admin, caFile });
  await waitFor('the API server', () => kube.request('GET', '/readyz').catch(() => false), { intervalMs: 500 });

  const kubeconfigOf = (token: string): string =>
    JSON.stringify({
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [
        { name: 'guest', cluster: { server: url, 'certificate-authority-data': readFileSync(caFile, 'base64') } },
      ],
      users: [{ name: 'guest', user: { token } }],
      contexts: [{ name: 'guest', context: { cluster: 'guest', user: 'guest' } }],
      'current-context': 'guest',
    });
  const kubeconfig = join(dir, 'kubeconfig');
  writeFileSync(kubeconfig, kubeconfigOf(admin), { mode: 0o600 });
  const common = [`--kubeconfig=${kubeconfig}`, '--leader-elect=false', '--secure-port=0'];
  start('kube-scheduler', common);
  start('kube-controller-manager', [
    ...[...common, `--root-ca-file=${caFile}`, '--allocate-node-cidrs', `--cluster-cidr=${clusterCIDR}`],
    ...[`--flex-volume-plugin-dir=${join(dir, 'plugins')}`, '--node-monitor-grace-period=5m'],
  ]);
  const nodeFiles = { 'kubelet.kubeconfig': kubeconfigOf(kubelet), 'kube-proxy.kubeconfig': kubeconfigOf(proxy) };
  return { kube, kubeconfig, nodeFiles };
}
