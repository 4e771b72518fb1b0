// Nodes and Services that, between them, use every annotation of HCCM.
import { declared, HETZNER_PREFIX } from '../plan/service/annotations.js';
import type { NodeOptions } from '../testkit/stack/manifests.js';
import type { Arena } from './arena.js';

const services: Record<string, Record<string, string>> = {
  plain: {},
  private: {
    name: 'private',
    type: 'lb21',
    location: 'hel1',
    'algorithm-type': 'Least_Connections',
    'use-private-ip': 'true',
    'private-ipv4': '10.0.0.100',
    'private-subnet-ip-range': '10.0.0.0/16',
    'disable-public-network': 'true',
    'node-selector': 'pool in (edge)',
  },
  proxied: {
    location: '',
    'network-zone': 'eu-central',
    'uses-proxyprotocol': 'true',
    'ipv6-disabled': 'true',
    'disable-private-ingress': 'true',
    'ipv4-rdns': 'v4.example.com',
    'ipv6-rdns': 'v6.example.com',
    'health-check-interval': '5s',
    'health-check-timeout': '3s',
    'health-check-retries': '2',
    id: '1',
    ipv4: '192.0.2.1',
    ipv6: '2001:db8::1',
  },
  http: {
    hostname: 'web.example.com',
    protocol: 'http',
    'http-cookie-name': 'session',
    'http-cookie-lifetime': '10m',
    'http-timeout-idle': '90s',
    'http-sticky-sessions': 'true',
    'health-check-protocol': 'http',
    'health-check-port': '8080',
    'health-check-http-domain': 'check.example.com',
    'health-check-http-path': '/ready',
    'health-check-http-validate-certificate': 'true',
    'http-status-codes': '200,3??',
  },
  'path-only': { protocol: 'http', 'health-check-http-path': '/ignored' },
  uploaded: {
    protocol: 'https',
    'http-certificates': 'uploaded',
    'http-redirect-http': 'true',
    // HCCM would pass `https` on as the check's protocol, which Hetzner refuses. This is how to ask for TLS under both.
    'health-check-protocol': 'http',
    'health-check-http-validate-certificate': 'true',
  },
  managed: {
    protocol: 'https',
    'certificate-type': 'managed',
    'http-managed-certificate-name': 'managed',
    'http-managed-certificate-domains': 'a.example.com,b.example.com',
    'http-managed-certificate-acme-staging': 'true',
    // Without this, HCCM would take the listener's protocol for the check.
    'health-check-protocol': 'http',
    'health-check-interval': '20s',
  },
};

export const environment = { HCLOUD_INSTANCES_ADDRESS_FAMILY: 'dualstack' };

/** Returns once a running controller has served all of it. */
export async function setScene(arena: Arena): Promise<void> {
  const { sim, kube, network } = arena.stack;
  const used = Object.values(services).flatMap((annotations) =>
    Object.keys(annotations).map((key) => HETZNER_PREFIX + key),
  );
  const unused = declared
    .map(([, { key }]) => key)
    .filter((key) => key.startsWith(HETZNER_PREFIX) && !used.includes(key));
  if (unused.length > 0) throw new Error(`The scene lacks ${unused.join(', ')}`);

  sim.certificates.add({ name: 'uploaded' });
  const nodes: NodeOptions[] = [
    { labels: { pool: 'edge' } },
    { labels: { pool: 'edge' }, nodeIP: '10.0.1.1' },
    { nodeIP: '203.0.113.2' },
    { providerID: 'hcloud://1003' },
    { labels: { 'node.kubernetes.io/exclude-from-external-load-balancers': '' } },
  ];
  const names = nodes.map((_, n) => {
    const addresses = {
      ipv4: `203.0.113.${n}`,
      ipv6: `2001:db8:0:${n + 1}::/64`,
      networks: [{ network: network.id, ip: `10.0.1.${n}` }],
    };
    return sim.servers.add({ id: 1000 + n, name: `node-${n}`, location: n === 2 ? 'nbg1' : 'fsn1', ...addresses }).name;
  });
  await arena.join(names, (n) => ({ ...nodes[n], podCIDR: `10.244.${n}.0/24` }));

  for (const [index, [name, short]] of Object.entries(services).entries()) {
    const annotations = Object.fromEntries(Object.entries(short).map(([key, value]) => [HETZNER_PREFIX + key, value]));
    const udp = name === 'plain' ? [{ name: 'dns', port: 53, protocol: 'UDP', nodePort: 30053 }] : [];
    await kube.createService(name, {
      annotations,
      ports: [{ name: 'web', port: 443, nodePort: 30100 + index }, ...udp],
    });
  }
  const isServed = (name: string): boolean => Boolean(arena.seen.services.get(`default/${name}`)?.ingress.length);
  await arena.until(
    'every address and route',
    () => Object.keys(services).every(isServed) && arena.routes === nodes.length,
    100,
  );
  await arena.quiet();
}
