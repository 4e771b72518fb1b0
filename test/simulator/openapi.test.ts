import { readFileSync } from 'node:fs';
import { Ajv2020, type ErrorObject } from 'ajv/dist/2020.js';
import addFormats from 'ajv-formats';
import { expect, test } from 'vitest';
import { endpoints } from '../../simulator/cloud/endpoints.js';
import { cloud, ipTarget, managed, newBalancer, newServer, serverTarget, sim, tcp, useSimulator } from './support.js';

useSimulator();

const file = process.env.HCLOUD_OPENAPI_FILE;

// Where the API has moved on since the document of July 2026. Fields that it has gained need no entry, for the
// schemas concerned allow further properties.
const removedEndpoints = ['GET /datacenters', 'GET /datacenters/{id}'];
// Served only in part.
const pricing = 'GET /pricing';
// Not in every copy of the document.
const emptyLists = ['volumes', 'zones'].map((kind) => `GET /${kind}`);
// Held against an endpoint with the same reply.
const standIns: Record<string, string> = {
  'DELETE /load_balancers/{id}': 'POST /load_balancers/{id}/actions/add_target',
  'GET /servers/{id}/actions': 'GET /floating_ips/{id}/actions',
};
const isRemovedDeprecatedField = ({ params }: ErrorObject) => params.missingProperty === 'deprecated';
const isAssignedToLoadBalancer = ({ instancePath, data }: ErrorObject) =>
  instancePath.endsWith('/assignee_type') && data === 'load_balancer';

test.skipIf(!file)('the replies of every endpoint fit the OpenAPI document', async () => {
  const { paths, components } = JSON.parse(readFileSync(file!, 'utf8'));
  const ajv = new Ajv2020({ strict: false, allErrors: true, verbose: true, logger: false });
  addFormats.default(ajv);
  const visited = new Set([...removedEndpoints, pricing, ...emptyLists]);

  async function check(request: string, body?: object, succeeds = true) {
    const reply = await cloud(request, body);
    expect(reply.status < 300, `${request}: ${JSON.stringify(reply.body)}`).toBe(succeeds);
    const endpoint = request.replace(/\?.*/, '').replace(/\/\d+/, '/{id}');
    visited.add(endpoint);
    const [method, path] = (standIns[endpoint] ?? endpoint).split(' ');
    const response = paths[path!][method!.toLowerCase()].responses[succeeds ? reply.status : '4xx'];
    expect(response, `${request} answered ${reply.status}`).toBeDefined();
    if (reply.status === 204) return reply.body;

    const validate = ajv.compile({ ...response.content['application/json'].schema, components });
    validate(reply.body);
    const errors = validate.errors?.filter(
      (error) => !isRemovedDeprecatedField(error) && !isAssignedToLoadBalancer(error),
    );
    expect(errors?.map((error) => `${request}: ${error.instancePath} ${error.message}`) ?? []).toEqual([]);
    return reply.body;
  }

  const [, , group] = (['firewalls', 'sshKeys', 'placementGroups'] as const).map((kind) => sim.fleet.add(kind, 'one'));
  const snapshot = sim.fleet.addSnapshot();
  for (const kind of ['firewalls', 'ssh_keys', 'placement_groups', 'images']) await check(`GET /${kind}`);
  await check(`GET /placement_groups/${group!.id}`);
  await check(`GET /images/${snapshot.id}`);
  const subnets = [{ type: 'cloud', ip_range: '10.0.0.0/16', network_zone: 'eu-central' }];
  const network = (await check('POST /networks', { name: 'net', ip_range: '10.0.0.0/15', subnets })).network.id;
  const { primary_ip: kept } = await check('POST /primary_ips', { name: 'kept', type: 'ipv4', location: 'fsn1' });
  const route = { destination: '10.244.0.0/24', gateway: '10.0.0.2' };
  const vswitch = { type: 'vswitch', ip_range: '10.1.0.0/24', network_zone: 'eu-central', vswitch_id: 7 };
  await check(`POST /networks/${network}/actions/add_subnet`, vswitch);
  const { action } = await check(`POST /networks/${network}/actions/add_route`, route);
  await check(`POST /networks/${network}/actions/add_route`, route, false);
  await check(`GET /actions/${action.id}`);
  await check(`GET /actions?id=${action.id}`);

  const ipv6Only = sim.servers.add({ name: 'ipv6-only', ipv4: null });
  await check(`POST /servers/${ipv6Only.id}/actions/attach_to_network`, { network, ip: '10.0.0.9' });
  await check(`POST /servers/${ipv6Only.id}/actions/rebuild`, { image: String(snapshot.id) });
  const { server } = await check('POST /servers', { ...newServer, networks: [network], labels: { role: 'ingress' } });
  await check(`POST /servers/${server.id}/actions/poweroff`);
  await check(`POST /servers/${server.id}/actions/poweron`);
  await check(`GET /servers/${server.id}/actions`);
  await check('POST /floating_ips', { type: 'ipv6', server: server.id });
  const { floating_ip: floating } = await check('POST /floating_ips', { type: 'ipv4', home_location: 'fsn1' });
  await check(`POST /floating_ips/${floating.id}/actions/assign`, { server: server.id });
  await check(`DELETE /floating_ips/${floating.id}`, undefined, false);
  await check(`POST /floating_ips/${floating.id}/actions/unassign`);
  await check(`DELETE /floating_ips/${floating.id}`);
  sim.certificates.add({ name: 'uploaded' });
  sim.settings.issuance = 'failed';
  const { certificate } = await check('POST /certificates', managed);
  sim.settings.issuance = 'pending';
  await check(`POST /certificates/${certificate.id}/actions/retry`);

  const { load_balancer: balancer } = await check('POST /load_balancers', {
    ...newBalancer,
    network,
    public_net: { ipv4: kept.id },
    services: [tcp(22), { protocol: 'http' }, { protocol: 'https', http: { certificates: [certificate.id] } }],
    targets: [
      serverTarget(server.id, true),
      ipTarget('10.1.0.2'),
      { type: 'label_selector', label_selector: { selector: 'role' }, use_private_ip: true },
    ],
  });
  sim.loadBalancers.setHealth('web', { status: 'unhealthy', detail: 'unexpected_http_status', http_status_code: 500 });

  const writable = ['servers', 'networks', 'load_balancers', 'certificates', 'floating_ips'];
  for (const kind of [...writable, 'locations', 'server_types', 'load_balancer_types', 'primary_ips']) {
    const [{ id }] = (await check(`GET /${kind}`))[kind];
    await check(`GET /${kind}/${id}`);
    if (writable.includes(kind)) await check(`PUT /${kind}/${id}`, { labels: { a: 'b' } });
  }

  for (const [name, body] of Object.entries({
    add_service: tcp(25),
    update_service: { listen_port: 25, proxyprotocol: true },
    delete_service: { listen_port: 25 },
    add_target: ipTarget('10.1.0.3'),
    remove_target: ipTarget('10.1.0.3'),
    disable_public_interface: {},
    enable_public_interface: {},
    detach_from_network: { network },
    attach_to_network: { network },
    change_type: { load_balancer_type: 'lb21' },
    change_algorithm: { type: 'least_connections' },
    change_protection: { delete: false },
    change_dns_ptr: { ip: balancer.public_net.ipv4.ip, dns_ptr: null },
  })) {
    await check(`POST /load_balancers/${balancer.id}/actions/${name}`, body);
  }

  await check(`POST /networks/${network}/actions/delete_route`, route);
  await check(`DELETE /primary_ips/${kept.id}`, undefined, false);
  await check(`DELETE /load_balancers/${balancer.id}`);
  await check(`DELETE /primary_ips/${kept.id}`);
  await check(`DELETE /certificates/${certificate.id}`);
  await check(`DELETE /servers/${server.id}`);
  await check(`DELETE /servers/${ipv6Only.id}`);
  await check(`DELETE /networks/${network}`);
  expect([...visited].sort()).toEqual(Object.keys(endpoints).sort());
});
