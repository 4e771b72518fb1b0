// The prices that no resource's own record has. Only commands need them.
import { z } from 'zod';
import type { FloatingIp } from './floating-ips.js';
import { monthlyPricesSchema, type Price } from './prices.js';
import type { Transport } from './transport.js';

/** A month's, by family and location. */
type AddressPrices = Partial<Record<FloatingIp['family'], Partial<Record<string, Price>>>>;

export interface Pricing {
  /** The ISO 4217 code of every price in the project. */
  currency: string;
  floatingIps: AddressPrices;
  /** A server's public address is billed apart from the server. */
  primaryIps: AddressPrices;
}

const addressPricesSchema = z
  .array(z.object({ type: z.string(), prices: monthlyPricesSchema }))
  .catch([])
  .transform((families) => Object.fromEntries(families.map(({ type, prices }) => [type, prices])));

const pricingSchema: z.ZodType<Pricing> = z
  .object({
    pricing: z.object({ currency: z.string(), floating_ips: addressPricesSchema, primary_ips: addressPricesSchema }),
  })
  .transform(({ pricing }) => ({
    currency: pricing.currency,
    floatingIps: pricing.floating_ips,
    primaryIps: pricing.primary_ips,
  }));

export function readPricing(transport: Transport): Promise<Pricing> {
  return transport.send({ path: '/pricing' }, pricingSchema);
}
