// What a run rents, and what that costs at the API's own prices.
import { z } from 'zod';
import type { Api } from './api.js';

const decimal = z.string().regex(/^\d+(\.\d+)?$/);
const prices = z.array(z.object({ location: z.string(), price_hourly: z.object({ gross: decimal }) }));
const product = z.object({ name: z.string(), prices, deprecation: z.unknown().optional() });
const serverType = product.extend({
  locations: z.array(z.object({ name: z.string(), available: z.boolean(), deprecation: z.unknown().optional() })),
});
const loadBalancerType = product.extend({ max_services: z.int(), max_targets: z.int() });
const location = z.object({ name: z.string(), network_zone: z.string() });
const pricing = z.object({
  pricing: z.object({ currency: z.string(), primary_ips: z.array(z.object({ type: z.string(), prices })) }),
});

interface Priced {
  prices: z.infer<typeof prices>;
}

export interface Quote {
  location: z.infer<typeof location>;
  serverType: string;
  loadBalancerType: z.infer<typeof loadBalancerType>;
  largerType: string;
  currency: string;
  items: { count: number; what: string; hourly: number }[];
}

/** Throws rather than leave a price out. */
export async function getQuote(api: Api, locationName: string): Promise<Quote> {
  const locations = await api.list('locations', location);
  const at = locations.find(({ name }) => name === locationName);
  if (!at) {
    throw new Error(
      `--location ${locationName} is unknown. Take one of ${locations.map(({ name }) => name).join(', ')}.`,
    );
  }

  function cheapest<Item extends Priced>(what: string, offers: Item[]): Item & { hourly: number } {
    const priced = offers.flatMap((offer) =>
      offer.prices
        .filter((price) => price.location === locationName)
        .map((price) => ({ ...offer, hourly: Number(price.price_hourly.gross) })),
    );
    const [first] = priced.sort((a, b) => a.hourly - b.hourly);
    if (!first) throw new Error(`The API offers no ${what} with a price in ${locationName}. Try another --location.`);
    return first;
  }

  const servers = (await api.list('server_types', serverType)).filter(({ locations: offers }) =>
    offers.some(({ name, available, deprecation }) => name === locationName && available && !deprecation),
  );
  const balancers = (await api.list('load_balancer_types', loadBalancerType)).filter((type) => !type.deprecation);
  const { currency, primary_ips } = (await api.read('/pricing', pricing)).pricing;
  const server = cheapest('server type', servers);
  const small = cheapest('load balancer type', balancers);
  const larger = cheapest(
    'larger load balancer type',
    balancers.filter((type) => type.max_services > small.max_services),
  );
  const ipv4 = cheapest(
    'Primary IPv4 address',
    primary_ips.filter(({ type }) => type === 'ipv4'),
  );
  return {
    location: at,
    serverType: server.name,
    loadBalancerType: small,
    largerType: larger.name,
    currency,
    items: [
      { count: 2, what: `server ${server.name}, without a public address`, hourly: server.hourly },
      { count: 4, what: `load balancer ${small.name}, of which two should be refused`, hourly: small.hourly },
      { count: 1, what: `change of a load balancer to ${larger.name}`, hourly: larger.hourly },
      { count: 1, what: 'Primary IPv4 address', hourly: ipv4.hourly },
    ],
  };
}

export function describeQuote({ location: { name }, currency, items }: Quote): string[] {
  const money = (amount: number): string => `${amount.toFixed(4)} ${currency}`;
  const total = items.reduce((sum, { count, hourly }) => sum + count * hourly, 0);
  return [
    `The run creates this in ${name}, beside networks, certificates and an IPv6 prefix, which are free:`,
    ...items.map(({ count, what, hourly }) => `  ${count} x ${money(hourly)}  ${what}`),
    `That is at most ${money(total)} with VAT for each hour or part of one, until all is removed.`,
  ];
}
