import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { installed, sim, useSimulator } from './support.js';

describe.skipIf(!installed('hcloud'))("Hetzner's hcloud CLI", () => {
  useSimulator();
  let home: string;
  beforeAll(() => void (home = mkdtempSync(join(tmpdir(), 'lotse-hcloud-'))));
  afterAll(() => rmSync(home, { recursive: true }));

  async function hcloud(command: string) {
    // Only PATH is inherited, so no real token, context or proxy can come into play.
    const env = {
      PATH: process.env.PATH,
      HOME: home,
      HCLOUD_CONFIG: join(home, 'cli.toml'),
      HCLOUD_ENDPOINT: sim.cloudUrl,
      HCLOUD_TOKEN: sim.token,
    };
    return (await promisify(execFile)('hcloud', ['--poll-interval=10ms', ...command.split(' ')], { env })).stdout;
  }

  test('pages through servers, relabels one and deletes it', async () => {
    for (let n = 0; n < 60; n++) sim.servers.add({ name: `node-${n}` });
    expect(JSON.parse(await hcloud('server list -o json'))).toHaveLength(60);
    await hcloud('server add-label node-7 pool=db');
    expect(await hcloud('server list -l pool=db -o noheader -o columns=name')).toMatch(/^node-7\s*$/);
    await hcloud('server delete node-7');
    expect(sim.servers.find('node-7')).toBeUndefined();
  });

  test('changes routes and understands a refusal', async () => {
    sim.settings.actionMs = 30;
    sim.networks.add({ name: 'net' });
    const route = 'net --destination 10.244.0.0/24 --gateway 10.0.0.2';
    await hcloud(`network add-route ${route}`);
    await expect(hcloud(`network add-route ${route}`)).rejects.toThrow('invalid_input');
    await hcloud(`network remove-route ${route}`);
    expect(sim.networks.get('net').routes).toEqual([]);
  });

  test('builds a load balancer with a managed certificate', async () => {
    sim.settings.actionMs = 30;
    sim.servers.add({ name: 'node', networks: [sim.networks.add({ name: 'net' }).id] });
    const robot = sim.robot.add();
    await hcloud('certificate create --name site --type managed --domain a.example');
    for (const command of [
      'create --name web --type lb11 --location fsn1',
      'attach-to-network web --network net',
      `add-service web --protocol https --http-certificates ${sim.certificates.get('site').id} --http-redirect-http`,
      'update-service web --listen-port 443 --health-check-retries 5',
      'add-target web --server node --use-private-ip',
      `add-target web --ip ${robot.server_ip}`,
      'change-algorithm web --algorithm-type least_connections',
      'change-type web lb21',
      'set-rdns web --hostname web.example',
    ]) {
      await hcloud(`load-balancer ${command}`);
    }
    expect(await hcloud('load-balancer describe web')).toContain(robot.server_ip);
    expect(sim.loadBalancers.get('web')).toMatchObject({
      load_balancer_type: { name: 'lb21' },
      services: [{ listen_port: 443, http: { redirect_http: true }, health_check: { retries: 5 } }],
      targets: [{ use_private_ip: true }, { type: 'ip' }],
    });
    await hcloud('load-balancer delete web');
    expect(sim.loadBalancers.list()).toEqual([]);
  });
});
