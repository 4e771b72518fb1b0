import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { findTool } from '../tools/find.js';
import { goEnvironment } from './child.js';
import { Server } from './daemon.js';
import { createEtcd } from './etcd.js';
import { Kube } from './kube.js';
import { loopback, reservePort } from './ports.js';
import { withTeardown } from './teardown.js';
import { createTempDir } from './temp-dir.js';

export interface KubeconfigOptions {
  /** Act as this ServiceAccount, which must exist, rather than as the admin. */
  serviceAccount?: { namespace: string; name: string };
  /** Reach the API server through this port, such as a proxy's. */
  port?: number;
}

export interface Cluster {
  port: number;
  etcd: Server;
  apiServer: Server;
  kube: Kube;
  /** The path of the admin's kubeconfig. */
  kubeconfig: string;
  /** Writes another kubeconfig and gives its path. */
  writeKubeconfig(options?: KubeconfigOptions): Promise<string>;
  close(): Promise<void>;
}

// Every API group costs start-up time and a watch cache. Neither Lotse nor its chart uses these.
const unusedApis = ['autoscaling/v1', 'autoscaling/v2', 'batch/v1', 'flowcontrol.apiserver.k8s.io/v1'];

const files = { tokens: 'tokens.csv', signingKey: 'service-account.key', certificate: 'apiserver.crt' };

/** Starts etcd and a kube-apiserver with RBAC. No controller manager runs, so nothing assigns pod CIDRs. */
export function startCluster(): Promise<Cluster> {
  return withTeardown(async (teardown) => {
    const dir = await createTempDir('cluster');
    teardown.add(() => dir.remove());
    const port = await reservePort();
    const adminToken = await writeCredentials(dir.path);
    const caFile = join(dir.path, files.certificate);
    const kube = new Kube({ url: `https://${loopback}:${port}`, token: adminToken, caFile });
    teardown.add(() => kube.close());

    const { etcd, url: etcdUrl } = await createEtcd(dir.path);
    teardown.add(() => etcd.close());
    await etcd.start();

    const launch = {
      command: await findTool('kube-apiserver'),
      args: apiServerFlags(dir.path, port, etcdUrl),
      env: goEnvironment(dir.path),
    };
    const apiServer = new Server('kube-apiserver', launch, () => isReady(kube));
    teardown.add(() => apiServer.close());
    await apiServer.start();

    let kubeconfigs = 0;
    async function writeKubeconfig({ serviceAccount, port: via = port }: KubeconfigOptions = {}): Promise<string> {
      const file = join(dir.path, `kubeconfig-${++kubeconfigs}`);
      const token = serviceAccount ? await mintToken(kube, serviceAccount.namespace, serviceAccount.name) : adminToken;
      await writeFile(file, kubeconfigText(`https://${loopback}:${via}`, caFile, token), { mode: 0o600 });
      return file;
    }
    return { port, etcd, apiServer, kube, kubeconfig: await writeKubeconfig(), writeKubeconfig, close: teardown.run };
  });
}

/** Gives the admin's token. */
async function writeCredentials(dir: string): Promise<string> {
  const token = randomUUID();
  await writeFile(join(dir, files.tokens), `${token},admin,1,"system:masters"\n`);
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  await writeFile(join(dir, files.signingKey), privateKey.export({ type: 'sec1', format: 'pem' }));
  return token;
}

function apiServerFlags(dir: string, port: number, etcdUrl: string): string[] {
  return [
    `--etcd-servers=${etcdUrl}`,
    `--bind-address=${loopback}`,
    `--advertise-address=${loopback}`,
    `--secure-port=${port}`,
    // The default reconciler refuses a loopback address.
    '--endpoint-reconciler-type=none',
    '--service-cluster-ip-range=10.96.0.0/16,fd00:96::/112',
    // The server signs its own certificate there, and finds it again after a restart.
    `--cert-dir=${dir}`,
    `--token-auth-file=${join(dir, files.tokens)}`,
    '--authorization-mode=RBAC',
    `--service-account-key-file=${join(dir, files.signingKey)}`,
    `--service-account-signing-key-file=${join(dir, files.signingKey)}`,
    `--service-account-issuer=https://${loopback}:${port}`,
    `--runtime-config=${unusedApis.map((api) => `${api}=false`).join(',')}`,
    '--enable-priority-and-fairness=false',
    '--profiling=false',
    '--etcd-count-metric-poll-period=0',
    '--etcd-db-metric-poll-interval=0',
  ];
}

async function isReady(kube: Kube): Promise<boolean> {
  await kube.request('GET', '/readyz');
  // These are created in the background, and /readyz does not wait for them.
  const namespaces = await Promise.all(
    ['default', 'kube-system'].map((name) => kube.get(`/api/v1/namespaces/${name}`)),
  );
  return namespaces.every(Boolean);
}

async function mintToken(kube: Kube, namespace: string, name: string): Promise<string> {
  const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`;
  const body = { spec: { expirationSeconds: 7 * 24 * 60 * 60 } };
  const { status } = await kube.request<{ status: { token: string } }>('POST', path, body);
  return status.token;
}

function kubeconfigText(server: string, caFile: string, token: string): string {
  const name = 'lotse-stack';
  return stringify({
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name, cluster: { server, 'certificate-authority': caFile } }],
    users: [{ name, user: { token } }],
    contexts: [{ name, context: { cluster: name, user: name } }],
    'current-context': name,
  });
}
