import type { Endpoints } from './call.js';
import { floatingIpPrices, primaryIpPrices, VAT_PERCENT, type Catalog } from './catalog.js';
import { certificateEndpoints } from './certificates.js';
import { ApiError } from './errors.js';
import { fleetEndpoints } from './fleet-endpoints.js';
import { floatingIpEndpoints } from './floating-ips.js';
import { listReply } from './listing.js';
import { loadBalancerEndpoints } from './load-balancers.js';
import { networkEndpoints } from './networks.js';
import { powerEndpoints } from './power.js';
import { primaryIpEndpoints } from './primary-ip-endpoints.js';
import { provisioningEndpoints } from './provisioning.js';
import { serverEndpoints } from './servers.js';

const maxActionsPerCall = 25;

/** Kinds that are not simulated. Their lists are served, empty, to clients that take stock of a project. */
const absentKinds = ['volumes', 'zones'];

function found<Item>(item: Item | undefined, kind: string): Item {
  if (item === undefined) throw new ApiError('not_found', `${kind} not found`);
  return item;
}

function removed(): never {
  throw new ApiError('deprecated_api_endpoint', 'this endpoint has been removed', {
    announcement: 'https://docs.hetzner.cloud/changelog',
  });
}

function catalogEndpoints(kind: string, section: Exclude<keyof Catalog, 'currency'>): Endpoints {
  return {
    [`GET /${kind}s`]: (call) => {
      const items: Catalog[typeof section][number][] = call.project.account.catalog[section];
      return listReply(call, `${kind}s`, items, (item) => item);
    },
    [`GET /${kind}s/{id}`]: ({ project, id }) => {
      const item = project.account.catalog[section].find((candidate) => candidate.id === id);
      return { status: 200, body: { [kind]: found(item, kind) } };
    },
  };
}

function emptyList(kind: string): [string, Endpoints[string]] {
  return [`GET /${kind}`, (call) => listReply(call, kind, [], (item) => item)];
}

export const endpoints: Endpoints = {
  ...Object.fromEntries(absentKinds.map(emptyList)),
  ...catalogEndpoints('location', 'locations'),
  ...catalogEndpoints('server_type', 'serverTypes'),
  ...catalogEndpoints('load_balancer_type', 'loadBalancerTypes'),
  ...serverEndpoints,
  ...provisioningEndpoints,
  ...fleetEndpoints,
  ...powerEndpoints,
  ...networkEndpoints,
  ...loadBalancerEndpoints,
  ...certificateEndpoints,
  ...primaryIpEndpoints,
  ...floatingIpEndpoints,

  'GET /pricing': ({ project }) => {
    const { currency, loadBalancerTypes } = project.account.catalog;
    const load_balancer_types = loadBalancerTypes.map(({ id, name, prices }) => ({ id, name, prices }));
    const pricing = {
      currency,
      vat_rate: VAT_PERCENT.toFixed(2),
      load_balancer_types,
      primary_ips: primaryIpPrices,
      floating_ips: floatingIpPrices,
    };
    return { status: 200, body: { pricing } };
  },
  'GET /actions': ({ project, request }) => {
    // Ids beyond the cap are left out without a word.
    const ids = (request.query.id ?? removed()).slice(0, maxActionsPerCall);
    return { status: 200, body: { actions: ids.flatMap((id) => project.actions.find(Number(id)) ?? []) } };
  },
  'GET /actions/{id}': ({ project, id }) => ({
    status: 200,
    body: { action: found(project.actions.find(id), 'action') },
  }),
  'GET /datacenters': removed,
  'GET /datacenters/{id}': removed,
};
