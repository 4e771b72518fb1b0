// The prices that no resource's own record has. Only commands need them.
import { z } from 'zod';
import type { FloatingIp } from './floating-ips.js';
import { monthlyPricesSchema, type Price } from './prices.js';
import type { Transport } from './transport.js';

export interface Pricing {
  /** The ISO 4217 code of every price in the project. */
  currency: string;
  /** A month's, by family and home location. */
  floatingIps: Partial<Record<FloatingIp['family'], Partial<Record<string, Price>>>>;
}

const pricingSchema: z.ZodType<Pricing> = z
  .object({
    pricing: z.object({
      currency: z.string(),
      floating_ips: z.array(z.object({ type: z.string(), prices: monthlyPricesSchema })).catch([]),
    }),
  })
  .transform(({ pricing }) => ({
    currency: pricing.currency,
    floatingIps: Object.fromEntries(pricing.floating_ips.map(({ type, prices }) => [type, prices])),
  }));

export function readPricing(transport: Transport): Promise<Pricing> {
  return transport.send({ path: '/pricing' }, pricingSchema);
}
