import { z } from 'zod';
import { invalid } from './errors.js';

export interface Location {
  id: number;
  name: string;
  description: string;
  country: string;
  city: string;
  latitude: number;
  longitude: number;
  network_zone: string;
}

/** Decimal strings, without and with VAT. */
interface Amount {
  net: string;
  gross: string;
}

interface Price {
  location: string;
  price_hourly: Amount;
  price_monthly: Amount;
  included_traffic: number;
  price_per_tb_traffic: Amount;
}

interface Product {
  id: number;
  name: string;
  description: string;
  deprecation: { announced: string; unavailable_after: string } | null;
  prices: Price[];
}

export interface ServerType extends Product {
  cores: number;
  memory: number;
  disk: number;
  storage_type: 'local';
  cpu_type: 'shared' | 'dedicated';
  architecture: 'x86' | 'arm';
  locations: {
    id: number;
    name: string;
    deprecation: Product['deprecation'];
    recommended: boolean;
    available: boolean;
  }[];
}

export interface LoadBalancerType extends Product {
  max_services: number;
  max_targets: number;
  max_assigned_certificates: number;
  max_connections: number;
}

export interface Catalog {
  locations: Location[];
  serverTypes: ServerType[];
  loadBalancerTypes: LoadBalancerType[];
  currency: string;
}

function location(id: number, name: string, city: string, country: string, zone: string): Location {
  return { id, name, description: city, country, city, latitude: 0, longitude: 0, network_zone: zone };
}

const europe = [
  location(1, 'fsn1', 'Falkenstein', 'DE', 'eu-central'),
  location(2, 'nbg1', 'Nuremberg', 'DE', 'eu-central'),
  location(3, 'hel1', 'Helsinki', 'FI', 'eu-central'),
];
const everywhere = [
  ...europe,
  location(4, 'ash', 'Ashburn, VA', 'US', 'us-east'),
  location(5, 'hil', 'Hillsboro, OR', 'US', 'us-west'),
  location(6, 'sin', 'Singapore', 'SG', 'ap-southeast'),
];

function product(id: number, name: string): Product {
  return { id, name, description: name.toUpperCase(), deprecation: null, prices: [] };
}

function serverType(id: number, name: string, cores: number, memory: number, offeredIn: Location[]): ServerType {
  return {
    ...product(id, name),
    prices: offeredIn.map((at) => price(cores + memory, at)),
    cores,
    memory,
    disk: memory * 10,
    storage_type: 'local',
    cpu_type: name.startsWith('ccx') ? 'dedicated' : 'shared',
    architecture: name.startsWith('cax') ? 'arm' : 'x86',
    locations: offeredIn.map((at) => ({
      id: at.id,
      name: at.name,
      deprecation: null,
      recommended: true,
      available: true,
    })),
  };
}

export const VAT_PERCENT = 19;

function amount(net: number): Amount {
  return { net: net.toFixed(10), gross: (net * (1 + VAT_PERCENT / 100)).toFixed(10) };
}

/** Made-up figures, which differ by type and location as Hetzner's may. */
function price(monthlyInEurope: number, { name, network_zone }: Location): Price {
  const monthly = monthlyInEurope + (network_zone === 'eu-central' ? 0 : 1);
  return {
    location: name,
    price_hourly: amount(monthly / 625),
    price_monthly: amount(monthly),
    included_traffic: 20 * 2 ** 40,
    price_per_tb_traffic: amount(1),
  };
}

export const primaryIpPrices = [{ type: 'ipv4', prices: everywhere.map((at) => price(0.5, at)) }];

export const floatingIpPrices = Object.entries({ ipv4: 3, ipv6: 1 }).map(([type, monthly]) => ({
  type,
  prices: everywhere.map(({ name }) => ({ location: name, price_monthly: amount(monthly) })),
}));

function loadBalancerType(id: number, services: number, targets: number, certificates: number): LoadBalancerType {
  return {
    ...product(id, `lb${id}1`),
    prices: everywhere.map((at) => price(7.5 * id ** 2, at)),
    max_services: services,
    max_targets: targets,
    max_assigned_certificates: certificates,
    max_connections: 5000 * 2 ** id,
  };
}

export function newCatalog(): Catalog {
  return {
    locations: structuredClone(everywhere),
    serverTypes: [
      serverType(22, 'cpx11', 2, 2, everywhere),
      serverType(23, 'cpx21', 3, 4, everywhere),
      serverType(24, 'cpx31', 4, 8, everywhere),
      serverType(45, 'cax11', 2, 4, europe),
      serverType(93, 'cax21', 4, 8, europe),
      serverType(96, 'ccx13', 2, 8, everywhere),
      serverType(104, 'cx22', 2, 4, europe),
      serverType(105, 'cx32', 4, 8, europe),
      serverType(109, 'cpx22', 2, 4, europe),
      serverType(110, 'cpx32', 4, 8, europe),
      serverType(114, 'cx23', 2, 4, europe),
      serverType(115, 'cx33', 4, 8, europe),
    ],
    loadBalancerTypes: [
      loadBalancerType(1, 5, 25, 10),
      loadBalancerType(2, 15, 75, 25),
      loadBalancerType(3, 30, 150, 50),
    ],
    currency: 'EUR',
  };
}

export const idOrName = z.union([z.int(), z.string().min(1)]);

export function choose<Item extends { id: number; name: string }>(
  items: Item[],
  reference: number | string,
  field: string,
): Item {
  const item = items.find(({ id, name }) => name === reference || String(id) === String(reference));
  if (!item) throw invalid(field, `unknown value ${reference}`);
  return item;
}
