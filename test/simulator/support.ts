import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { afterEach, beforeEach, expect } from 'vitest';
import { startSimulator, type Simulator } from '../../simulator/index.js';

export let sim: Simulator;

/** Gives each test of the file a new simulator whose actions end at once. */
export function useSimulator() {
  beforeEach(async () => {
    sim = await startSimulator({ actionMs: 0 });
  });
  afterEach(() => sim.close());
}

export async function read(response: Response) {
  const text = await response.text();
  const body = response.headers.get('content-type') === 'application/json' ? JSON.parse(text) : text;
  return { status: response.status, headers: response.headers, body };
}

/** `request` is a method and a path, such as `GET /servers`. A string body is sent as it is. */
export async function cloud(request: string, body?: unknown, token = sim.token) {
  const [method, path] = request.split(' ');
  const headers = { Authorization: `Bearer ${token}` };
  const payload = typeof body === 'string' ? body : JSON.stringify(body);
  return read(await fetch(sim.cloudUrl + path, { method, headers, body: payload }));
}

/** The status and any error code, such as `409 conflict`. */
export async function outcome(request: string, body?: unknown, token?: string) {
  const reply = await cloud(request, body, token);
  return `${reply.status} ${reply.body.error?.code ?? ''}`.trim();
}

export async function ended(action: { id: number }) {
  const current = async () => (await cloud(`GET /actions/${action.id}`)).body.action;
  await expect.poll(async () => (await current()).status, { interval: 5 }).not.toBe('running');
  return current();
}

export function installed(program: string) {
  return (process.env.PATH ?? '').split(delimiter).some((folder) => existsSync(join(folder, program)));
}

export function selfSigned(domain: string) {
  const options = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout - -subj /CN=${domain}`;
  const pem = execFileSync('openssl', options.split(' '), { encoding: 'utf8', stdio: 'pipe' });
  const start = pem.indexOf('-----BEGIN CERTIFICATE');
  return { private_key: pem.slice(0, start), certificate: pem.slice(start) };
}

export const tcp = (port: number) => ({ protocol: 'tcp' as const, listen_port: port, destination_port: 30000 + port });
export const serverTarget = (id: number, use_private_ip = false) => ({
  type: 'server' as const,
  server: { id },
  use_private_ip,
});
export const ipTarget = (ip: string) => ({ type: 'ip' as const, ip: { ip } });
export const newBalancer = { name: 'web', load_balancer_type: 'lb11', location: 'fsn1' };
export const newServer = { name: 'pool-1', server_type: 'cx23', image: 'debian-13', location: 'fsn1' };
export const managed = { name: 'site', type: 'managed', domain_names: ['a.example'] };
export const hybridSubnets = [
  { ip_range: '10.0.0.0/24' },
  { ip_range: '10.0.1.0/24', type: 'vswitch' as const, vswitch_id: 7 },
];
